/* One perf event on one CPU, with the buffer that the kernel writes its records to. */
#ifndef OPKIT_RECORD_RING_H
#define OPKIT_RECORD_RING_H

#include <sys/types.h>

#include "record/registers.h"
#include "record/sorter.h"
#include "record/stack_tops.h"

struct ring {
	struct perf_event_attr attr;
	int cpu;
	uint32_t event;
	int fd;
	ARRAY(int) thread_fds; /* of further events that write to it */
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
 * Set the first three members and zero the rest. `target` and `flags` are as for perf_event_open.
 * These are false, with errno set, on failure. Call ring_deinit() once ring_open() has succeeded.
 */
bool ring_open(struct ring *ring, int target, unsigned long flags);
bool ring_map(struct ring *ring, size_t size);
bool ring_add_thread(struct ring *ring, pid_t tid);
void ring_drop_threads(struct ring *ring);
void ring_deinit(struct ring *ring);

/* If it has threads, only their events start: its own then merely holds the buffer. */
void ring_start(const struct ring *ring);
void ring_stop(const struct ring *ring);
/* It runs with each sample, also in tasks that inherit the event from now on. */
void ring_attach_program(const struct ring *ring, int program_fd);

/* Moves the ring's records, as perf_record_copy() blocks, into the sorter. */
void ring_drain(struct ring *ring, struct sorter *sorter);

/* Drains a stopped ring, adding a record for any loss that the kernel has not reported. */
void ring_finish(struct ring *ring, struct sorter *sorter);

#endif
