/*
 * What can be done for short_tasks.h without BPF. While such tasks dominate, a second event samples
 * several times as often. Only one of its samples in so many is kept, so weights and the archive's
 * size stay as they were.
 */
#ifndef OPKIT_CAPTURE_FAST_SAMPLING_H
#define OPKIT_CAPTURE_FAST_SAMPLING_H

#include "record/capture/ring.h"

/* For an event that samples time or cycles, at that multiple of its rate. */
uint64_t fixed_period(const struct perf_event_attr *attr, unsigned factor);

/* Turns the attributes of such an event into those of its fast one, if the ring has room. */
bool fast_sampling_plan(struct ring *ring, uint64_t frequency_hz, uint64_t highest_hz,
			struct perf_event_attr *attr);

/* Counts since the start of the recording. */
struct fast_evidence {
	uint64_t samples, exits;
	uint64_t lost, overlong_stacks;
};

/* It starts zeroed. */
struct fast_sampling {
	unsigned factor; /* of the rate now; 0 while it is the usual one */
	struct fast_evidence judged;
	uint64_t paused_until_samples;
	unsigned repeats_left;
};

/* Call it often while the rings are running. */
void fast_sampling_update(struct fast_sampling *fast, struct ring_list *rings,
			  struct fast_evidence evidence);

#endif
