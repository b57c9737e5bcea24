/* The processes and threads that are alive at the current point of a recording. */
#ifndef OPKIT_PIPELINE_TASKS_H
#define OPKIT_PIPELINE_TASKS_H

#include <sys/queue.h>

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/map.h"
#include "record/images/address_space.h"
#include "record/images/image.h"
#include "record/runtime/runtime_set.h"
#include "record/stream/perf_record.h"

enum {
	TASK_NAME_SIZE = 16
};

struct process {
	uint64_t serial; /* unlike its pid and its address, never reused; from 1 */
	uint32_t pid;
	char name[TASK_NAME_SIZE];
	struct image *application; /* NULL from an exec until the first mapping */
	struct address_space space;
	struct runtime_set *runtimes; /* NULL until it is seen to have one */
	bool is_live;                 /* it is the process with this pid in our /proc */
	/* Registers sampled inside exec still belong to the program that was left. */
	bool is_in_exec;
	/* Records were lost since its mappings were last known to be right. */
	bool is_stale;
	uint64_t unknown_until_ns; /* a scan would be no guide to earlier records */
	bool is_kernel_thread;
	bool has_ended; /* all of its threads are leaving */
	size_t leaving_threads, thread_count;
	struct record_list early_samples; /* waiting for the application to be known */
	LIST_HEAD(, thread) threads;
	LIST_ENTRY(process) link;
};

struct thread {
	struct process *process;
	char name[TASK_NAME_SIZE];
	char *own_name; /* as its runtime has it, or NULL */
	uint64_t next_naming_ns, naming_interval_ns;
	struct opa_task stored;
	struct opa_slot slots[OPA_STATE_COUNT]; /* it is stored once for each state */
	struct timed_thread *timed; /* in a wall-clock recording, while it is followed */
	LIST_ENTRY(thread) link;
	struct map source_by_event_and_cpu;
	uint64_t birth_ns; /* 0 if it is unknown */
	uint64_t exit_ns;  /* 0 unless it is leaving */
	TAILQ_ENTRY(thread) leaving_link;
	bool seemed_gone;
};

/* Set `is_live` if it applies, and zero the rest. It must not move. */
struct tasks {
	struct map process_by_pid, thread_by_tid;
	LIST_HEAD(, process) processes;
	TAILQ_HEAD(, thread) leaving; /* set up when first needed */
	uint64_t processes_made;
	bool is_live;
	/* Optional. The thread and its process are still whole. */
	void (*before_removal)(void *context, struct thread *thread);
	void *context;
};

void tasks_deinit(struct tasks *tasks);

struct process *tasks_find_process(const struct tasks *tasks, uint32_t pid);
size_t tasks_count_running(const struct tasks *tasks); /* processes */
/* Makes up what has not been announced. A process made that way is stale. */
struct thread *tasks_thread(struct tasks *tasks, uint32_t pid, uint32_t tid);

void tasks_fork(struct tasks *tasks, const struct perf_record *record);
void tasks_exec(struct tasks *tasks, const struct perf_record *record);
/* Replaces the process with a stale one of which nothing is known. */
void tasks_forget(struct tasks *tasks, uint32_t pid, uint64_t until_ns);
/* A thread that lingers is known until it expires, since the kernel still works on its behalf. */
void tasks_exit(struct tasks *tasks, const struct perf_record *record, bool lingers);
void tasks_expire(struct tasks *tasks, uint64_t time_ns);
/* For a live recording, now and then: forgets the threads whose exits were never reported. */
void tasks_sweep(struct tasks *tasks);

/* Whether the sample is from a second event that does the same job on this thread. */
bool thread_has_other_source(struct thread *thread, const struct perf_record *record);

void thread_rename(struct thread *thread, const char *name);
/* For each of its samples: takes the name that its runtime has for it, and now and then again. */
void thread_ask_runtime(struct thread *thread, uint64_t time_ns);
/* Takes over the caller's hold on the image. */
void process_map(struct process *process, const struct perf_mapping *mapping, struct image *image);
void process_ensure_runtimes(struct process *process, struct runtime_registry *registry,
			     uint64_t time_ns);
/* Returns the thread that shows a live process's memory, or 0 if none does. */
uint32_t process_read_maps(const struct process *process, struct buffer *ret);
void process_set_application(struct process *process, struct image *image);
/* For a process that was started as "ld.so PROGRAM": takes the image if it is the program. */
void process_look_past_loader(struct process *process, struct image *mapped);

#endif
