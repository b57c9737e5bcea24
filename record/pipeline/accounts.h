/* For each recorded process: the CPU time that the kernel has charged to it, and its samples. */
#ifndef OPKIT_PIPELINE_ACCOUNTS_H
#define OPKIT_PIPELINE_ACCOUNTS_H

#include "format/archive/types.h"
#include "format/base/map.h"
#include "record/events/event.h"
#include "record/os/cpu_time.h"
#include "record/pipeline/tasks.h"
#include "record/stream/perf_record.h"

/* Weights of one event. */
struct account_event {
	double recent;  /* sampled since the process's time was last read */
	double sampled; /* in the window */
	double owed;    /* what its CPU time in the window should have given, less what it gave */
	double owed_ever;
	bool was_sampled;
};

struct account {
	uint32_t pid;
	bool has_ended, is_threaded, was_missing;
	bool has_time;  /* `time` is a start to count from */
	bool has_fresh; /* the last reading added to `fresh` */
	uint64_t birth_ns, end_ns;
	uint64_t ended_threads,
		threads; /* the second is of all that have been seen, ended or not */
	struct process_time time;
	struct cpu_time fresh; /* its own time, since the accounting last took it */
	/* A guess at what its ended threads ran after their last samples: in the window, and since
	 * its time was last read. */
	int64_t tails_ns, fresh_tails_ns;
	/* Set when it ends. The image is a copy, so that the file need not stay open. */
	char name[TASK_NAME_SIZE];
	struct opa_image *application;
	struct account_event events[];
};

/* Of one event, since the accounting last took them. */
struct event_sums {
	uint64_t samples, lost;
	double sampled;
	double by_cpu_squares; /* of the weights of the samples that were taken for short tasks */
	double duplicated;     /* by a second event on a thread, and left out */
};

/* Set the first three members, and zero the rest. */
struct accounts {
	size_t event_count;
	bool needs_details;   /* user and kernel time, and that of children */
	uint64_t interval_ns; /* between the samples of a running task */

	unsigned speed;               /* the factor of fast sampling while that is on, else 0 */
	bool is_by_cpu;               /* the last sample was, so exits leave nothing unsampled */
	ARRAY(struct account *) list; /* parents before their children */
	struct map living_by_pid;
	struct event_sums sums[EVENTS_MAX];
	/* Since the start. `charged` only grows, and lacks what ended with nobody waiting. */
	struct cpu_time charged;
	struct cpu_time awaited; /* already charged, and yet to turn up among a parent's children */
	uint32_t command_pid;    /* its account stays open, as nobody waits for it meanwhile */
	size_t active_count;     /* of those that ran between the last two readings */

	struct interner image_keys;
	ARRAY(struct opa_image *) images;
	struct arena arena;
};

void accounts_deinit(struct accounts *accounts);

/* All of its time counts. An account that is opened in any other way counts from its first reading.
 */
void accounts_add_new(struct accounts *accounts, uint32_t pid, uint64_t time_ns);
struct account *accounts_get(struct accounts *accounts, uint32_t pid);

void accounts_note_sample(struct accounts *accounts, const struct process *process,
			  const struct perf_record *record);
void accounts_note_fork(struct accounts *accounts, const struct perf_record *record);
/* Before the thread is removed. */
void accounts_note_exit(struct accounts *accounts, const struct thread *thread, uint64_t time_ns);

/* Brings `charged` and the accounts' times up to now. */
void accounts_read(struct accounts *accounts);
/* Forgets those that have ended, and what the others have been sampled and owe. */
void accounts_clear_window(struct accounts *accounts);

#endif
