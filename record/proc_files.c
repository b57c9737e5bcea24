#include "record/proc_files.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <sys/sysmacros.h>

#include "format/base/file.h"

enum {
	MAX_FILE_SIZE = 64 << 20,
	/* Fields, as proc(5) numbers them. */
	STAT_STATE = 3,
	STAT_PARENT = 4,
	STAT_START = 22,
};

bool proc_read(uint32_t pid, const char *name, struct buffer *ret)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/%s", pid, name);
	return file_try_read(path, MAX_FILE_SIZE, ret) && ret->count;
}

int proc_open_memory(uint32_t pid)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/mem", pid);
	return open(path, O_RDONLY | O_CLOEXEC);
}

char *proc_mapping_link(uint32_t pid, const struct perf_mapping *mapping)
{
	return mem_printf("/proc/%u/map_files/%jx-%jx", pid, (uintmax_t)mapping->start,
			  (uintmax_t)(mapping->start + mapping->size));
}

/* The text is "TID (NAME) STATE PARENT ...", and the name may hold anything. */
bool proc_read_stat(uint32_t tid, struct proc_stat *ret)
{
	AUTO(buffer_deinit) struct buffer text = {0};
	AUTO_FREE char *name = mem_printf("task/%u/stat", tid);
	const char *field = proc_read(tid, name, &text) ? strrchr((char *)text.items, ')') : NULL;
	for (int number = STAT_STATE; field && (field = strchr(field, ' ')); number++) {
		field++;
		if (number == STAT_STATE) {
			ret->state = *field;
		} else if (number == STAT_PARENT) {
			ret->parent = (uint32_t)strtoul(field, NULL, 10);
		} else if (number == STAT_START) {
			ret->start_ticks = strtoull(field, NULL, 10);
			return true;
		}
	}
	return false;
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
