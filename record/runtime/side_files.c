#include "record/runtime/side_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>

#include "format/base/buffer.h"
#include "format/base/file.h"
#include "format/base/text.h"
#include "format/jit/protocol.h"
#include "record/os/host.h"
#include "record/os/proc_files.h"
#include "record/os/time_namespace.h"

enum {
	/* A runtime may stamp its first code a moment before it maps any. */
	SEEN_LATE_NS = 100 * 1000 * 1000,
};

/* Whoever it runs as now owns the files that it makes now. */
static void read_status(struct side_files *files)
{
	AUTO(buffer_deinit) struct buffer status = {0};
	if (!proc_read(files->pid, "status", &status))
		return;
	proc_status_number(&status, "Uid", &files->uid);
	proc_status_number(&status, "NSpid", &files->inner_pid);
}

static uint64_t start_time(uint32_t pid, uint64_t seen_ns)
{
	uint64_t now_unix_ns = host_time_ns(CLOCK_REALTIME);
	uint64_t latest = now_unix_ns - (host_time_ns(CLOCK_MONOTONIC) - seen_ns);
	struct proc_stat stat;
	if (!proc_read_stat(pid, &stat))
		return latest;
	uint64_t boot_ns = stat.start_ticks * (1000000000 / (uint64_t)sysconf(_SC_CLK_TCK));
	/* The kernel gives it by the clock of whoever asks. */
	boot_ns -= (uint64_t)host_clock_offset_ns(CLOCK_BOOTTIME);
	return now_unix_ns - (host_time_ns(CLOCK_BOOTTIME) - boot_ns);
}

static struct code_clock clock_of(uint32_t pid, uint64_t seen_ns)
{
	struct clock_offsets offsets;
	if (time_namespace_offsets(pid, &offsets))
		return (struct code_clock){.read_ns = host_time_ns,
					   .offset_ns = offsets.monotonic_ns};
	/* It has ended. It probably had our clock, and its times must bear that out. */
	return (struct code_clock){.read_ns = host_time_ns,
				   .offset_ns = host_clock_offset_ns(CLOCK_MONOTONIC),
				   .earliest_ns = seen_ns - MIN(seen_ns, SEEN_LATE_NS)};
}

void side_files_init(struct side_files *files, uint32_t pid, uint64_t seen_ns)
{
	AUTO_FREE char *root = mem_printf("/proc/%u/root", pid);
	*files = (struct side_files){.pid = pid,
				     .inner_pid = pid,
				     .uid = geteuid(),
				     .root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC),
				     .start_unix_ns = start_time(pid, seen_ns),
				     .seen_ns = seen_ns,
				     .clock = clock_of(pid, seen_ns)};
	if (files->root_fd < 0)
		files->root_fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	files->tmp_fd = openat(files->root_fd, "tmp", O_PATH | O_NOFOLLOW | O_CLOEXEC);
	read_status(files);
	files->first_uid = files->uid;
}

void side_files_deinit(struct side_files *files)
{
	fd_close_at(&files->root_fd);
	fd_close_at(&files->tmp_fd);
}

/* An O_PATH descriptor, or -1 with errno set. A link is opened itself, and leads nowhere. */
static int find_below(int root_fd, const char *path)
{
	AUTO_FREE char *copy = mem_strdup(path);
	int fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
	char *rest = NULL;
	for (char *part = strtok_r(copy, "/", &rest); part && fd >= 0;
	     part = strtok_r(NULL, "/", &rest)) {
		AUTO_CLOSE int directory = fd;
		fd = openat(directory, part, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	}
	return fd;
}

static bool is_owner(struct side_files *files, const struct stat *status)
{
	if (status->st_uid != files->uid && status->st_uid != files->first_uid)
		read_status(files);
	return status->st_uid == files->uid || status->st_uid == files->first_uid;
}

static struct error *inspect(int found, const char *name, struct stat *ret)
{
	if (found < 0 || fstat(found, ret) != 0)
		return error_from_errno("cannot open %s", name);
	if (!S_ISREG(ret->st_mode))
		return error_create("%s is %s", name,
				    S_ISLNK(ret->st_mode) ? "a link" : "not a regular file");
	return NULL;
}

static struct error *open_found(int found, const char *name, int *fd_ret)
{
	AUTO_FREE char *path = mem_printf("/proc/self/fd/%d", found);
	*fd_ret = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return *fd_ret < 0 ? error_from_errno("cannot open %s", name) : NULL;
}

struct error *side_files_open_perf_map(struct side_files *files, const char *path, int *fd_ret)
{
	uint64_t now_ns = host_time_ns(CLOCK_MONOTONIC);
	errno = ENOENT;
	AUTO_CLOSE int found =
		files->tmp_fd < 0 ? -1 : find_below(files->tmp_fd, path_base_name(path));
	if (found < 0 && errno == ENOENT)
		files->had_no_map_ns = now_ns;
	struct stat status = {0};
	TRY(inspect(found, path, &status));
	if (status.st_nlink > 1)
		return error_create("%s is a link", path);
	if (!is_owner(files, &status))
		return error_create("%s belongs to another user than its process", path);
	if (timespec_to_ns(status.st_mtim) + FILE_STAMP_LAG_NS < files->start_unix_ns)
		return error_create("%s is left over from an earlier process", path);
	return open_found(found, path, fd_ret);
}

/* A file that the process has mapped is one that it can read, whoever owns it. */
static struct error *open_if_same(struct side_files *files, int found, const char *name,
				  const struct perf_mapping *expected, int *fd_ret)
{
	struct stat status = {0};
	TRY(inspect(found, name, &status));
	if (status.st_ino != expected->inode ||
	    (status.st_dev != expected->device && !is_owner(files, &status)))
		return error_create("%s is not the file that its process has", name);
	return open_found(found, name, fd_ret);
}

/* Tries what the drain thread has held on to, then `found`, then the link in /proc. */
static struct error *open_any(struct side_files *files, const struct perf_mapping *expected,
			      int found, const char *link, int *fd_ret)
{
	int find_errno = errno;
	AUTO_CLOSE int linked = open(link, O_PATH | O_CLOEXEC);
	const int others[] = {expected->pinned_fd > 0 ? expected->pinned_fd : -1, linked};
	for (size_t i = 0; i < COUNT_OF(others); i++) {
		struct error *error = open_if_same(files, others[i], link, expected, fd_ret);
		if (!error)
			return NULL;
		error_destroy(error);
	}
	errno = find_errno;
	return open_if_same(files, found, expected->path, expected, fd_ret);
}

struct error *side_files_open_mapped(struct side_files *files, const struct perf_mapping *mapping,
				     int *fd_ret)
{
	AUTO_FREE char *link = proc_mapping_link(files->pid, mapping);
	AUTO_CLOSE int found = find_below(files->root_fd, mapping->path);
	return open_any(files, mapping, found, link, fd_ret);
}

/* An inode's number passes on once its file is closed, so a new mapping always counts. */
bool seen_files_add(struct seen_files *seen, uint64_t inode, bool is_new)
{
	for (size_t i = 0; i < MIN(seen->count, COUNT_OF(seen->inodes)); i++)
		if (seen->inodes[i] == inode && !is_new)
			return false;
	seen->inodes[seen->count++ % COUNT_OF(seen->inodes)] = inode;
	return true;
}

bool announcement_parse(const char *mapping_path, struct announcement *ret)
{
	static const char prefix[] = "/memfd:" SIDE_FILE_PREFIX;
	*ret = (struct announcement){0};
	if (!text_starts_with(mapping_path, prefix))
		return false;
	const char *kind = mapping_path + strlen(prefix);
	size_t length = strcspn(kind, ":");
	if (!kind[length] || length >= sizeof(ret->kind))
		return false;
	memcpy(ret->kind, kind, length);
	char *end;
	ret->fd = (unsigned)strtoul(kind + length + 1, &end, 10);
	if (*end != ':')
		return false;
	ret->inode = strtoull(end + 1, &end, 10);
	if (*end == ':')
		snprintf(ret->tmp_name, sizeof(ret->tmp_name), "%.*s", (int)strcspn(end + 1, " /"),
			 end + 1);
	return true;
}

struct error *side_files_open_announced(struct side_files *files,
					const struct announcement *announcement, int pinned_fd,
					int *fd_ret)
{
	AUTO_FREE char *link = mem_printf("/proc/%u/fd/%u", files->pid, announcement->fd);
	AUTO_FREE char *path = mem_printf("/tmp/%s", announcement->tmp_name);
	bool has_name = announcement->tmp_name[0];
	const struct perf_mapping expected = {.inode = announcement->inode,
					      .path = has_name ? path : link,
					      .pinned_fd = pinned_fd};
	AUTO_CLOSE int found =
		has_name ? find_below(files->root_fd, path) : open(link, O_PATH | O_CLOEXEC);
	return open_any(files, &expected, found, link, fd_ret);
}
