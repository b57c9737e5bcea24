#include "record/proc_scan.h"

#include <limits.h>

#include "record/host.h"
#include "record/proc_files.h"

void proc_scan_process(struct process *process, struct image_store *images)
{
	AUTO(buffer_deinit) struct buffer name = {0};
	AUTO(buffer_deinit) struct buffer maps = {0};
	if (!proc_read(process->pid, "comm", &name) || !proc_read(process->pid, "maps", &maps))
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
	struct proc_mapping found;
	for (char *rest = (char *)maps.items; proc_next_mapping(&rest, &found);) {
		if (!found.is_executable || !found.mapping.size)
			continue;
		record.mapping = found.mapping;
		struct image *image = image_store_acquire(images, &record);
		if (program[0] && strcmp(record.mapping.path, program) == 0)
			process_set_application(process, image);
		process_map(process, &record, image, false);
	}
	address_space_deinit(&outdated);
}
