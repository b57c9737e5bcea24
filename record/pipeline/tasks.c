#include "record/pipeline/tasks.h"

#include <sys/param.h>

#include <errno.h>
#include <signal.h>
#include <stdio.h>

#include "format/elf/elf_file.h"
#include "record/images/image_store.h"
#include "record/os/proc_files.h"

#define UNKNOWN_NAME "[unknown]"

enum {
	LINGER_NS = 500 * 1000 * 1000
};

struct process *tasks_find_process(const struct tasks *tasks, uint32_t pid)
{
	return map_get(&tasks->process_by_pid, pid).pointer;
}

static void remove_thread(struct tasks *tasks, struct thread *thread)
{
	if (tasks->before_removal)
		tasks->before_removal(tasks->context, thread);
	map_remove(&tasks->thread_by_tid, thread->stored.tid);
	LIST_REMOVE(thread, link);
	thread->process->thread_count--;
	if (thread->exit_ns) {
		TAILQ_REMOVE(&tasks->leaving, thread, leaving_link);
		thread->process->leaving_threads--;
	}
	map_deinit(&thread->source_by_event_and_cpu);
	free(thread->own_name);
	free(thread);
}

static void remove_process(struct tasks *tasks, struct process *process)
{
	for (struct thread *thread = LIST_FIRST(&process->threads), *next; thread; thread = next) {
		next = LIST_NEXT(thread, link);
		remove_thread(tasks, thread);
	}
	array_for_each(record, &process->early_samples)
		free(*record);
	array_deinit(&process->early_samples);
	runtime_set_destroy(process->runtimes);
	address_space_deinit(&process->space);
	if (process->application)
		image_release(process->application);
	map_remove(&tasks->process_by_pid, process->pid);
	LIST_REMOVE(process, link);
	free(process);
}

void tasks_deinit(struct tasks *tasks)
{
	for (struct process *process = LIST_FIRST(&tasks->processes), *next; process;
	     process = next) {
		next = LIST_NEXT(process, link);
		remove_process(tasks, process);
	}
	map_deinit(&tasks->process_by_pid);
	map_deinit(&tasks->thread_by_tid);
}

static void redefine_threads(struct process *process)
{
	struct thread *thread;
	LIST_FOREACH(thread, &process->threads, link)
		memset(thread->slots, 0, sizeof(thread->slots));
}

static void process_rename(struct process *process, const char *name)
{
	snprintf(process->name, sizeof(process->name), "%s", name);
	redefine_threads(process);
}

/* Whatever had the number before is gone, though its exit may have been lost. */
static struct process *add_process(struct tasks *tasks, uint32_t pid, const char *name)
{
	struct process *previous = tasks_find_process(tasks, pid);
	if (previous)
		remove_process(tasks, previous);
	struct process *process = mem_zeroed(1, sizeof(*process));
	process->serial = ++tasks->processes_made;
	process->pid = pid;
	process->is_live = tasks->is_live;
	process_rename(process, name);
	LIST_INSERT_HEAD(&tasks->processes, process, link);
	map_put_pointer(&tasks->process_by_pid, pid, process);
	return process;
}

static struct thread *add_thread(struct tasks *tasks, struct process *process, uint32_t tid,
				 const char *name)
{
	struct thread *previous = map_get(&tasks->thread_by_tid, tid).pointer;
	if (previous)
		remove_thread(tasks, previous);
	struct thread *thread = mem_zeroed(1, sizeof(*thread));
	thread->process = process;
	process->thread_count++;
	thread->stored = (struct opa_task){
		.pid = process->pid,
		.tid = tid,
		.runtime = process->runtimes ? process->runtimes->process.number : 0,
		.process_name = process->name,
		.thread_name = thread->name};
	snprintf(thread->name, sizeof(thread->name), "%s", name);
	LIST_INSERT_HEAD(&process->threads, thread, link);
	map_put_pointer(&tasks->thread_by_tid, tid, thread);
	return thread;
}

struct thread *tasks_thread(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
	struct thread *thread = map_get(&tasks->thread_by_tid, tid).pointer;
	if (thread && thread->process->pid == pid)
		return thread;
	struct process *process = tasks_find_process(tasks, pid);
	if (!process) {
		process = add_process(tasks, pid, UNKNOWN_NAME);
		process->is_stale = true;
	}
	return add_thread(tasks, process, tid, UNKNOWN_NAME);
}

void tasks_fork(struct tasks *tasks, const struct perf_record *record)
{
	/* A copy: adding a task can remove the one that had its number. */
	const struct thread creator = *tasks_thread(tasks, record->parent.pid, record->parent.tid);
	struct process *process = creator.process;
	if (record->pid != process->pid) {
		process = add_process(tasks, record->pid, creator.name);
		address_space_copy(&process->space, &creator.process->space);
		process->is_stale = creator.process->is_stale;
		process->unknown_until_ns = creator.process->unknown_until_ns;
		process->is_kernel_thread = creator.process->is_kernel_thread;
		if (creator.process->application)
			process_set_application(process, creator.process->application);
		struct runtime_set *inherited = creator.process->runtimes;
		if (inherited && runtime_set_is_inherited(inherited)) {
			process_ensure_runtimes(process, inherited->registry, record->time_ns);
			runtime_set_inherit(process->runtimes, inherited, record->time_ns);
		}
	}
	add_thread(tasks, process, record->tid, creator.name)->birth_ns = record->time_ns;
}

void tasks_exec(struct tasks *tasks, const struct perf_record *record)
{
	/* Exec ends the other threads, and gives the one that called it the process's number. */
	struct process *process = add_process(tasks, record->pid, record->name.text);
	process->is_in_exec = true;
	add_thread(tasks, process, record->tid, record->name.text);
}

void tasks_forget(struct tasks *tasks, uint32_t pid, uint64_t until_ns)
{
	struct process *process = add_process(tasks, pid, UNKNOWN_NAME);
	process->is_stale = true;
	process->unknown_until_ns = until_ns;
	add_thread(tasks, process, pid, UNKNOWN_NAME);
}

static void remove_thread_and_process(struct tasks *tasks, struct thread *thread)
{
	struct process *process = thread->process;
	remove_thread(tasks, thread);
	if (!process->thread_count)
		remove_process(tasks, process);
}

void tasks_exit(struct tasks *tasks, const struct perf_record *record, bool lingers)
{
	struct thread *thread = map_get(&tasks->thread_by_tid, record->tid).pointer;
	if (!thread || thread->exit_ns)
		return;
	if (!lingers) {
		remove_thread_and_process(tasks, thread);
		return;
	}
	if (TAILQ_EMPTY(&tasks->leaving))
		TAILQ_INIT(&tasks->leaving);
	thread->exit_ns = record->time_ns | 1;
	TAILQ_INSERT_TAIL(&tasks->leaving, thread, leaving_link);
	struct process *process = thread->process;
	process->has_ended = ++process->leaving_threads == process->thread_count;
	if (process->has_ended && process->runtimes)
		runtime_set_end_archive(process->runtimes, true);
}

size_t tasks_count_running(const struct tasks *tasks)
{
	size_t count = 0;
	const struct process *process;
	LIST_FOREACH(process, &tasks->processes, link)
		count += !process->has_ended;
	return count;
}

void tasks_expire(struct tasks *tasks, uint64_t time_ns)
{
	for (struct thread *thread;
	     (thread = TAILQ_FIRST(&tasks->leaving)) && thread->exit_ns + LINGER_NS < time_ns;)
		remove_thread_and_process(
			tasks,
			thread); /* NOLINT(clang-analyzer-unix.Malloc): it leaves the queue */
}

void tasks_sweep(struct tasks *tasks)
{
	for (struct process *process = LIST_FIRST(&tasks->processes), *next; process;
	     process = next) {
		next = LIST_NEXT(process, link);
		for (struct thread *thread = LIST_FIRST(&process->threads), *other; thread;
		     thread = other) {
			other = LIST_NEXT(thread, link);
			bool is_gone =
				tgkill((pid_t)process->pid, (pid_t)thread->stored.tid, 0) != 0 &&
				errno != EPERM;
			/* The first time, its last records may still be waiting. */
			if (is_gone && thread->seemed_gone)
				remove_thread(tasks, thread);
			else
				thread->seemed_gone = is_gone;
		}
		if (!process->thread_count)
			remove_process(tasks, process);
	}
}

bool thread_has_other_source(struct thread *thread, const struct perf_record *record)
{
	if (!record->sample.source)
		return false;
	uint64_t key = map_pair(2 * record->event + record->sample.is_fast, (uint32_t)record->cpu);
	uint64_t first = map_get(&thread->source_by_event_and_cpu, key).number;
	if (!first)
		map_put_number(&thread->source_by_event_and_cpu, key, record->sample.source);
	return first && first != record->sample.source;
}

/* Takes over the name, which may be NULL. */
static void set_own_name(struct thread *thread, char *name)
{
	free(thread->own_name);
	thread->own_name = name;
	thread->stored.thread_name = name ? name : thread->name;
	memset(thread->slots, 0, sizeof(thread->slots));
}

void thread_ask_runtime(struct thread *thread, uint64_t time_ns)
{
	enum {
		FIRST_INTERVAL_NS = 2 * 1000 * 1000,
		LONGEST_INTERVAL_NS = 1000 * 1000 * 1000,
		/* Some JVMs give the kernel the start and the end of a long name. */
		KEPT_LENGTH = 7,
	};
	const struct process *process = thread->process;
	if (!process->runtimes || time_ns < thread->next_naming_ns)
		return;
	char *name = runtime_set_name_thread(process->runtimes, (uint32_t)thread->stored.tid);
	/* If the two differ, it has been renamed since the sample. */
	bool is_wanted = name && (strncmp(name, thread->name, KEPT_LENGTH) == 0 ||
				  strcmp(thread->name, process->name) == 0);
	thread->naming_interval_ns =
		is_wanted ? LONGEST_INTERVAL_NS
			  : MIN(thread->naming_interval_ns * 5 / 4 + FIRST_INTERVAL_NS,
				LONGEST_INTERVAL_NS);
	thread->next_naming_ns = time_ns + thread->naming_interval_ns;
	if (is_wanted && strcmp(name, thread->stored.thread_name) != 0)
		set_own_name(thread, name);
	else
		free(name);
}

void thread_rename(struct thread *thread, const char *name)
{
	snprintf(thread->name, sizeof(thread->name), "%s", name);
	set_own_name(thread, NULL);
	thread->next_naming_ns = thread->naming_interval_ns = 0;
	if (thread->stored.tid == thread->process->pid)
		process_rename(thread->process, name);
}

static bool has_role(const struct image *image, enum elf_role role)
{
	return image && image->binary && image->binary->role == role;
}

void process_set_application(struct process *process, struct image *image)
{
	image_hold(image);
	if (process->application)
		image_release(process->application);
	process->application = image;
	redefine_threads(process);
}

void process_look_past_loader(struct process *process, struct image *mapped)
{
	if (has_role(process->application, ELF_LOADER) && has_role(mapped, ELF_DYNAMIC_PROGRAM))
		process_set_application(process, mapped);
}

void process_ensure_runtimes(struct process *process, struct runtime_registry *registry,
			     uint64_t time_ns)
{
	if (process->runtimes)
		return;
	process->runtimes = runtime_set_create(registry, process->pid, process->name,
					       process->application, time_ns);
	struct thread *thread;
	LIST_FOREACH(thread, &process->threads, link)
		thread->stored.runtime = process->runtimes->process.number;
	redefine_threads(process);
}

/* Once the first thread has ended, only the others show the process's memory. */
uint32_t process_read_maps(const struct process *process, struct buffer *ret)
{
	if (proc_read(process->pid, "maps", ret))
		return process->pid;
	const struct thread *thread;
	LIST_FOREACH(thread, &process->threads, link) {
		uint32_t tid = (uint32_t)thread->stored.tid;
		AUTO_FREE char *file = mem_printf("task/%u/maps", tid);
		if (proc_read(process->pid, file, ret))
			return tid;
	}
	return 0;
}

void process_map(struct process *process, const struct perf_mapping *mapping, struct image *image)
{
	/* The kernel maps a program before its loader and its libraries. */
	if (process->is_in_exec && !process->application && image->stored.kind == OPA_IMAGE_FILE)
		process_set_application(process, image);
	process_look_past_loader(process, image);
	uint64_t offset = image->stored.kind == OPA_IMAGE_ANONYMOUS ? 0 : mapping->file_offset;
	address_space_map(&process->space, (struct mapping){.start = mapping->start,
							    .end = mapping->start + mapping->size,
							    .image_offset = offset,
							    .image = image});
}
