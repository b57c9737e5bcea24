/*
 * Tasks that are started in a loop have a period of their own, and it is no round one. A sample
 * delays the loop, which can hold the two in step. The events of whole CPUs can escape that, by
 * changing their periods; those that tasks have inherited cannot be changed.
 */
#ifndef OPKIT_CAPTURE_PERIOD_CHANGES_H
#define OPKIT_CAPTURE_PERIOD_CHANGES_H

#include "record/capture/event_set.h"
#include "record/stream/source.h"

/* Each change forfeits half a sample. */
enum {
	SAMPLES_AT_ONE_PERIOD = 90
};

/* Gives the events the next of some periods that average out at their own. */
void period_change(struct event_set *set);

/* Set the first member, and zero the rest. */
struct cgroup_periods {
	const struct event_set_list *sets;
	struct id_list samples_by_cpu; /* since the last change */
};

/* A supplement. A cgroup's clock runs only with its tasks, so no idle time breaks their step. */
struct source cgroup_periods_source(struct cgroup_periods *periods);

#endif
