#include "record/os/proc_files.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <sys/sysmacros.h>

#include "format/base/file.h"
#include "format/base/map.h"

enum {
	MAX_FILE_SIZE = 64 << 20,
	/* Fields, as proc(5) numbers them. */
	STAT_STATE = 3,
	STAT_PARENT = 4,
	STAT_USER = 14,
	STAT_KERNEL,
	STAT_CHILDREN_USER,
	STAT_CHILDREN_KERNEL,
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
static bool read_stat(uint32_t id, const char *name, struct proc_stat *ret)
{
	AUTO(buffer_deinit) struct buffer text = {0};
	const char *field = proc_read(id, name, &text) ? strrchr((char *)text.items, ')') : NULL;
	uint64_t numbers[STAT_START + 1] = {0};
	for (int number = STAT_STATE; number <= STAT_START; number++) {
		field = field ? strchr(field, ' ') : NULL;
		if (!field)
			return false;
		field++;
		numbers[number] = number == STAT_STATE ? (uint8_t)*field
						       : (uint64_t)strtoull(field, NULL, 10);
	}
	*ret = (struct proc_stat){
		.state = (char)numbers[STAT_STATE],
		.parent = (uint32_t)numbers[STAT_PARENT],
		.own = {numbers[STAT_USER], numbers[STAT_KERNEL]},
		.children = {numbers[STAT_CHILDREN_USER], numbers[STAT_CHILDREN_KERNEL]},
		.start_ticks = numbers[STAT_START],
	};
	return true;
}

bool proc_read_stat(uint32_t tid, struct proc_stat *ret)
{
	AUTO_FREE char *name = mem_printf("task/%u/stat", tid);
	return read_stat(tid, name, ret);
}

bool proc_read_process_stat(uint32_t pid, struct proc_stat *ret)
{
	return read_stat(pid, "stat", ret);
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

void proc_add_descendants(struct id_list *pids)
{
	AUTO(map_deinit) struct map given = {0};
	array_for_each(pid, pids)
		map_put_number(&given, *pid, true);
	AUTO(id_list_deinit) struct id_list all = {0};
	proc_list_processes(&all);
	ARRAY(uint64_t) by_parent = {0};
	array_for_each(pid, &all) {
		struct proc_stat stat;
		if (*pid != (uint32_t)getpid() && !map_get(&given, *pid).number &&
		    proc_read_stat(*pid, &stat))
			array_push(&by_parent, map_pair(stat.parent, *pid));
	}
	array_sort_by_key(&by_parent);
	for (size_t i = 0; i < pids->count; i++) {
		uint32_t parent = pids->items[i];
		for (size_t at = array_count_below(&by_parent, map_pair(parent, 0));
		     at < by_parent.count && by_parent.items[at] >> 32 == parent; at++)
			array_push(pids, (uint32_t)by_parent.items[at]);
	}
	array_deinit(&by_parent);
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
