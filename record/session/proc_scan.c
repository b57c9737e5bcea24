#include "record/session/proc_scan.h"

#include <limits.h>

#include "format/base/buffer.h"
#include "format/base/text.h"
#include "record/images/address_space.h"
#include "record/images/image.h"
#include "record/images/image_store.h"
#include "record/images/mapped_file.h"
#include "record/os/host.h"
#include "record/os/proc_files.h"
#include "record/stream/perf_record.h"

enum {
	KTHREADD_PID = 2
};

static void scan_threads(struct tasks *tasks, const struct process *process)
{
	AUTO(id_list_deinit) struct id_list tids = {0};
	AUTO(buffer_deinit) struct buffer name = {0};
	proc_list_threads(process->pid, &tids);
	array_for_each(tid, &tids) {
		AUTO_FREE char *file = mem_printf("task/%u/comm", *tid);
		if (!proc_read(process->pid, file, &name))
			continue;
		name.items[name.count - 1] = 0;
		thread_rename(tasks_thread(tasks, process->pid, *tid), (const char *)name.items);
	}
}

static bool is_kernel_thread(uint32_t pid)
{
	AUTO(buffer_deinit) struct buffer status = {0};
	uint32_t parent = 0;
	if (proc_read(pid, "status", &status))
		proc_status_number(&status, "PPid", &parent);
	return pid == KTHREADD_PID || parent == KTHREADD_PID;
}

/* /proc/PID/exe would not do: a program may have been started as "ld.so PROGRAM". */
bool proc_has_left_application(const struct process *process)
{
	const struct image *known = process->application;
	AUTO(buffer_deinit) struct buffer maps = {0};
	if (!known || !process_read_maps(process, &maps))
		return false;
	struct proc_mapping found;
	for (char *rest = (char *)maps.items; proc_next_mapping(&rest, &found);) {
		const char *path = found.mapping.path;
		/* A new build of the program has the same path. */
		if (known->binary ? found.mapping.inode == known->binary->file->status.st_ino
				  : strcmp(path, known->stored.path) == 0)
			return false;
	}
	return true;
}

/* Code that was copied to huge pages leaves anonymous memory amid the mappings of its file. */
static void restore_if_copied(struct image_store *images, const struct perf_mapping *before,
			      struct perf_record *record)
{
	const struct perf_mapping *mapping = &record->mapping;
	if ((*mapping->path && !text_starts_with(mapping->path, "/anon_hugepage")) ||
	    !before->inode || before->start + before->size != mapping->start)
		return;
	struct perf_record restored = *record;
	restored.mapping = *before;
	restored.mapping.start = mapping->start;
	restored.mapping.size = mapping->size;
	restored.mapping.file_offset += before->size;
	struct image *image = image_store_acquire(images, &restored);
	if (image->binary &&
	    mapped_file_is_copied(record, image->binary->file, restored.mapping.file_offset))
		*record = restored;
	image_release(image);
}

void proc_scan_process(struct pipeline *pipeline, struct process *process)
{
	struct image_store *images = &pipeline->images;
	scan_threads(&pipeline->tasks, process);
	AUTO(buffer_deinit) struct buffer maps = {0};
	uint32_t tid = process_read_maps(process, &maps);
	if (!tid) {
		process->is_kernel_thread = !process->application && is_kernel_thread(process->pid);
		return;
	}

	char program[PATH_MAX] = "";
	AUTO_FREE char *link = mem_printf("/proc/%u/exe", tid);
	if (readlink(link, program, sizeof(program) - 1) < 0)
		program[0] = 0;

	struct address_space outdated = process->space;
	process->space = (struct address_space){0};
	process->is_in_exec = false;
	struct perf_record record = {.pid = process->pid, .time_ns = host_time_ns(CLOCK_MONOTONIC)};
	struct proc_mapping found;
	struct perf_mapping before = {0};
	bool has_program = false;
	for (char *rest = (char *)maps.items; proc_next_mapping(&rest, &found);
	     before = found.mapping) {
		if (!found.is_executable || !found.mapping.size)
			continue;
		record.mapping = found.mapping;
		restore_if_copied(images, &before, &record);
		struct image *image = image_store_acquire(images, &record);
		/* Files in memory can share a name. */
		if (!has_program && program[0] && strcmp(record.mapping.path, program) == 0) {
			process_set_application(process, image);
			has_program = true;
		}
		pipeline_map(pipeline, process, &record, image, false);
	}
	array_for_each(mapping, &process->space.mappings)
		process_look_past_loader(process, mapping->image);
	address_space_deinit(&outdated);
}
