/* One perf event on one CPU, with the buffer that the kernel writes its records to. */
#ifndef OPKIT_CAPTURE_RING_H
#define OPKIT_CAPTURE_RING_H

#include <stdatomic.h>
#include <sys/types.h>

#include "record/stream/source.h"
#include "record/unwind/registers.h"
#include "record/unwind/stack_tops.h"

struct fd_list {
	ARRAY_FIELDS(int);
};

/* A second event that takes the place of a ring's own at a higher rate; see fast_sampling.h. */
struct fast_event {
	struct perf_event_attr attr;
	unsigned factor; /* of its rate over the usual one; 0 if there is no such event */
	struct fd_list fds;
	atomic_bool is_on;
	_Atomic uint64_t overflow; /* lost only for the higher rate, so left to be unsampled */
	/* One sample of each `factor` is kept, at a random place. */
	unsigned seen, kept_place, seed;
};

/* What the kernel has counted for a ring's events, with those that tasks have inherited. */
struct ring_counts {
	uint64_t count, running_ns, lost;
};

struct ring {
	enum source_kind kind;
	struct perf_event_attr attr;
	int cpu;
	uint32_t event;
	int fd;
	struct fd_list thread_fds; /* of further events that write to it */
	struct fast_event fast;
	struct perf_event_mmap_page *control;
	size_t size; /* of the data: a power of two */
	uint64_t latest_ns;
	uint64_t reported_lost, passed_on_lost;
	/* If these are set, stacks are copied only up to their tops. */
	const struct sampled_cpu *sampled_cpu;
	const struct stack_tops *tops;
};

struct ring_list {
	ARRAY_FIELDS(struct ring);
};

/*
 * Set the first four members and zero the rest. `target` and `flags` are as for perf_event_open.
 * These are false, with errno set, on failure. Call ring_deinit() once ring_open() has succeeded.
 */
bool ring_open(struct ring *ring, int target, unsigned long flags);
bool ring_map(struct ring *ring, size_t size);
/* Both need a mapped ring. The first adds the thread's fast event too, if the ring has one. */
bool ring_add_thread(struct ring *ring, pid_t tid);
bool ring_add_fast_event(struct ring *ring, pid_t tid);
void ring_drop_threads(struct ring *ring);
void ring_deinit(struct ring *ring);

/* If it has threads, only their events start: its own then merely holds the buffer. */
bool ring_start(const struct ring *ring);
/* Of a started ring: changes between its own event and its fast one. */
void ring_set_fast(struct ring *ring, bool is_fast);
/* It runs with each sample, also in tasks that inherit the event from now on. */
bool ring_attach_program(const struct ring *ring, int program_fd);

/* Any thread may call it. The kernel visits each task that has inherited an event. */
struct ring_counts ring_read_counts(const struct ring *ring);

/* The ring must not move afterwards. */
struct source ring_source(struct ring *ring);

#endif
