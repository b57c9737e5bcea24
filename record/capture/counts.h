/* What the kernel has counted for a recording's events. */
#ifndef OPKIT_CAPTURE_COUNTS_H
#define OPKIT_CAPTURE_COUNTS_H

#include "record/capture/sampler_state.h"
#include "record/events/event.h"

struct counter_reading {
	int64_t count, running_ns;
	int64_t offered_ns; /* that the tasks ran on the CPUs which have the event */
};

/* Clocks are left out. Returns how long the target's tasks have run, or 0 for whole CPUs. */
int64_t counts_read(const struct sampler *sampler, struct counter_reading ret[EVENTS_MAX]);

#endif
