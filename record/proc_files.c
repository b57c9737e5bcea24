#include "record/proc_files.h"

#include <ctype.h>
#include <dirent.h>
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

void proc_status_number(const struct buffer *status, const char *key, uint32_t *ret)
{
	AUTO_FREE char *start = mem_printf("\n%s:", key);
	const char *line = strstr((const char *)status->items, start);
	const char *end = line ? strchr(line + 1, '\n') : NULL;
	const char *tab = end ? memrchr(line, '\t', (size_t)(end - line)) : NULL;
	if (tab)
		*ret = (uint32_t)strtoul(tab + 1, NULL, 10);
}

static bool list_numbers(const char *path, struct id_list *ret)
{
	DIR *directory = opendir(path);
	if (!directory)
		return false;
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (isdigit((unsigned char)entry->d_name[0]))
			array_push(ret, (uint32_t)strtoul(entry->d_name, NULL, 10));
	closedir(directory);
	return true;
}

bool proc_list_processes(struct id_list *ret)
{
	return list_numbers("/proc", ret);
}

bool proc_list_threads(uint32_t pid, struct id_list *ret)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/task", pid);
	return list_numbers(path, ret);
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
