/* The groups of columns that a profile is shown in: events, processes, threads, CPUs or states. */
#ifndef OPKIT_MODEL_CLASSES_H
#define OPKIT_MODEL_CLASSES_H

#include "tools/query/model/profile.h"

enum axis {
	AXIS_EVENT,
	AXIS_TGID,
	AXIS_TID,
	AXIS_CPU,
	AXIS_STATE,
};

/* Drops the classes that have no samples, sorts the rest, and names the events. */
void classes_finalize(struct profile *profile, bool merges_masks);

/* What the classes differ in; AXIS_EVENT if there is only one. */
enum axis classes_axis(const struct profile *profile);
/* For layouts with one run of columns: fails if the classes differ in two ways. */
struct error *classes_check_one_axis(const struct profile *profile);
/* For output that has no columns. */
struct error *classes_check_one_event(const struct profile *profile);

/* The mean number of events between samples. */
uint64_t event_period(const struct event *event);
/* The weight of a second of CPU time, or 0 if the event does not tell. */
double event_weight_per_second(const struct event *event);

#endif
