#include "record/os/time_namespace.h"

#include "format/base/buffer.h"
#include "format/base/file.h"
#include "record/os/proc_files.h"

enum {
	MAX_FILE_SIZE = 4096,
	MAX_ANCESTORS = 16,
};

/* Our own number may mean another process in this /proc. The caller frees the path. */
static char *proc_path(uint32_t pid, const char *name)
{
	return pid == TIME_NAMESPACE_SELF ? mem_printf("/proc/self/%s", name)
					  : mem_printf("/proc/%u/%s", pid, name);
}

/* 0 if we may not look. */
static ino_t namespace_of(uint32_t pid, const char *link)
{
	AUTO_FREE char *path = proc_path(pid, link);
	struct stat status;
	return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* A line is "CLOCK SECONDS NANOSECONDS". */
static bool parse_offset(const char *text, const char *clock, int64_t *ret)
{
	const char *line = strstr(text, clock);
	if (!line)
		return false;
	char *rest;
	uint64_t seconds = (uint64_t)strtoll(line + strlen(clock), &rest, 10);
	*ret = (int64_t)(seconds * 1000000000 + strtoull(rest, NULL, 10));
	return true;
}

static bool read_offsets(uint32_t pid, struct clock_offsets *ret)
{
	AUTO_FREE char *path = proc_path(pid, "timens_offsets");
	AUTO(buffer_deinit) struct buffer text = {0};
	return file_try_read(path, MAX_FILE_SIZE, &text) &&
	       parse_offset((const char *)text.items, "monotonic", &ret->monotonic_ns) &&
	       parse_offset((const char *)text.items, "boottime", &ret->boottime_ns);
}

bool time_namespace_offsets(uint32_t pid, struct clock_offsets *ret)
{
	*ret = (struct clock_offsets){0};
	if (access("/proc/self/timens_offsets", F_OK) != 0)
		return true;
	/* The file is about a process's children, for whom it may have made a new namespace. */
	ino_t own = namespace_of(pid, "ns/time");
	for (int i = 0; i < MAX_ANCESTORS; i++) {
		if (namespace_of(pid, "ns/time_for_children") == own)
			return read_offsets(pid, ret);
		struct proc_stat stat;
		if (!proc_read_stat(pid ? pid : (uint32_t)getpid(), &stat) || !stat.parent)
			break;
		pid = stat.parent;
	}
	return false;
}
