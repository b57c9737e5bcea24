#include "record/proc_scan.h"

#include <limits.h>
#include <sys/sysmacros.h>

#include "format/base/file.h"
#include "record/host.h"

enum {
	MAX_MAPS_SIZE = 64 << 20
};

static bool read_proc_file(uint32_t pid, const char *name, struct buffer *ret)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/%s", pid, name);
	struct error *error = file_read_whole(path, MAX_MAPS_SIZE, ret);
	bool has_contents = !error && ret->count;
	error_destroy(error);
	return has_contents;
}

/* A line is "START-END rwxp OFFSET MAJOR:MINOR INODE PATH". False unless it is executable. */
static bool parse_mapping(char *line, struct perf_mapping *ret)
{
	ret->start = strtoull(line, &line, 16);
	ret->size = strtoull(line + 1, &line, 16) - ret->start;
	if (strnlen(line, 6) < 6 || line[3] != 'x')
		return false;
	ret->file_offset = strtoull(line + 6, &line, 16);
	unsigned device_major = (unsigned)strtoul(line, &line, 16);
	ret->device = makedev(device_major, (unsigned)strtoul(line + 1, &line, 16));
	ret->inode = strtoull(line, &line, 10);
	ret->path = line + strspn(line, " ");
	return ret->size > 0;
}

void proc_scan_process(struct process *process, struct image_store *images)
{
	AUTO(buffer_deinit) struct buffer name = {0};
	AUTO(buffer_deinit) struct buffer maps = {0};
	if (!read_proc_file(process->pid, "comm", &name) ||
	    !read_proc_file(process->pid, "maps", &maps))
		return;
	name.items[name.count - 1] = 0;
	process_rename(process, (const char *)name.items);

	char program[PATH_MAX] = "";
	AUTO_FREE char *link = mem_printf("/proc/%u/exe", process->pid);
	if (readlink(link, program, sizeof(program) - 1) < 0)
		program[0] = 0;

	struct address_space outdated = process->space;
	process->space = (struct address_space){0};
	process->is_in_exec = false;
	struct perf_record record = {.pid = process->pid, .time_ns = host_time_ns(CLOCK_MONOTONIC)};
	char *rest = NULL;
	for (char *line = strtok_r((char *)maps.items, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest)) {
		if (!parse_mapping(line, &record.mapping))
			continue;
		struct image *image = image_store_acquire(images, &record);
		if (program[0] && strcmp(record.mapping.path, program) == 0)
			process_set_application(process, image);
		process_map(process, &record.mapping, image);
	}
	address_space_deinit(&outdated);
}
