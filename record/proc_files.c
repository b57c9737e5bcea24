#include "record/proc_files.h"

#include <sys/sysmacros.h>

#include "format/base/file.h"

enum {
	MAX_FILE_SIZE = 64 << 20
};

bool proc_read(uint32_t pid, const char *name, struct buffer *ret)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/%s", pid, name);
	struct error *error = file_read_whole(path, MAX_FILE_SIZE, ret);
	bool has_contents = !error && ret->count;
	error_destroy(error);
	return has_contents;
}

/* A line is "START-END rwxp OFFSET MAJOR:MINOR INODE PATH". */
bool proc_next_mapping(char **rest, struct proc_mapping *ret)
{
	char *line = strsep(rest, "\n");
	if (!line || !*line)
		return false;
	struct perf_mapping *mapping = &ret->mapping;
	*mapping = (struct perf_mapping){.start = strtoull(line, &line, 16)};
	mapping->size = strtoull(line + 1, &line, 16) - mapping->start;
	if (strnlen(line, 6) < 6)
		return false;
	ret->is_executable = line[3] == 'x';
	mapping->file_offset = strtoull(line + 6, &line, 16);
	unsigned device_major = (unsigned)strtoul(line, &line, 16);
	mapping->device = makedev(device_major, (unsigned)strtoul(line + 1, &line, 16));
	mapping->inode = strtoull(line, &line, 10);
	mapping->path = line + strspn(line, " ");
	return true;
}
