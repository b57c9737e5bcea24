/* A buffer on one CPU, to which the kernel writes the records of some events. */
#ifndef OPKIT_CAPTURE_RING_H
#define OPKIT_CAPTURE_RING_H

#include <stdatomic.h>

#include "record/bpf/kernel/shared.h"
#include "record/bpf/stack_pieces.h"
#include "record/capture/event_set.h"
#include "record/stream/source.h"
#include "record/unwind/registers.h"
#include "record/unwind/stack_tops.h"

/* Events that take the place of a ring's own at a higher rate; see fast_sampling.h. */
struct fast_event {
	struct event_set *events;
	unsigned factor; /* of its rate over the usual one; 0 if there is no such event */
	atomic_bool is_on;
	_Atomic uint64_t overflow; /* lost only for the higher rate, so left to be unsampled */
	/* One sample of each `factor` is kept, at a random place. */
	unsigned seen, kept_place, seed;
};

struct ring {
	enum source_kind kind;
	int cpu;
	uint32_t event;
	int fd; /* of an idle event on ourselves, which only holds the buffer */
	struct perf_event_mmap_page *control;
	size_t size; /* of the data: a power of two */

	struct event_set *events; /* that write to it; NULL if none does */
	struct fast_event fast;
	uint64_t period;      /* 0 if the kernel adjusts it */
	uint64_t interval_ns; /* between samples, if a frequency was asked for */
	/* If these are set, stacks are copied only up to their tops. */
	const struct sampled_cpu *sampled_cpu;
	const struct stack_tops *tops;
	const uint64_t *bpf_losses;          /* set if BPF writes the samples */
	const struct program_state *members; /* if set, others' records are dropped */

	uint32_t own_pid;
	struct stack_pieces pieces;
	uint64_t latest_ns;
	uint64_t reported_lost, passed_on_lost;
	bool may_have_filled; /* while it was last being read */
};

struct ring_list {
	ARRAY_FIELDS(struct ring *);
};

/*
 * Set the first three members and zero the rest. These are false, with errno set, on failure. Call
 * ring_deinit() whatever the result.
 */
bool ring_open(struct ring *ring, size_t size);
bool ring_map(struct ring *ring);
void ring_deinit(struct ring *ring);

/* Of a started ring: changes between its own events and its fast ones. */
void ring_set_fast(struct ring *ring, bool is_fast);

/* The ring must not move afterwards. */
struct source ring_source(struct ring *ring);

#endif
