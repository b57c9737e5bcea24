/* Says which perf events a recording needs. It opens none. */
#ifndef OPKIT_CAPTURE_EVENT_PLAN_H
#define OPKIT_CAPTURE_EVENT_PLAN_H

#include "record/capture/ring.h"
#include "record/capture/sampler_state.h"

/* `threads` are in the target now. Call it once it is known whether there is BPF. */
void event_plan_begin(struct sampler *sampler, bool has_call_graphs, size_t threads,
		      uint64_t most_descriptors);
/* Fills in `stored`. Call it again whenever the events or the common attributes change. */
void event_plan_describe(struct sampler *sampler);

/* These add to `sets`: those that belong to one ring, and those that belong to none. */
void event_plan_ring(struct sampler *sampler, struct ring *ring);
void event_plan_tasks(struct sampler *sampler);

#endif
