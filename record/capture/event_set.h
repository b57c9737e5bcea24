/* Perf events that are alike: one on a CPU, or one on each of several threads. */
#ifndef OPKIT_CAPTURE_EVENT_SET_H
#define OPKIT_CAPTURE_EVENT_SET_H

#include <linux/perf_event.h>
#include <stdbool.h>

#include "format/base/array.h"

enum event_role {
	ROLE_SIDEBAND,
	ROLE_SAMPLING,
	ROLE_SHORT_TASKS, /* takes the place of a sampling event while such tasks matter */
	ROLE_BPF_OUTPUT,
};

/* In the order of read_format. Before Linux 6.0, the last is not there. */
struct event_counts {
	uint64_t count, enabled_ns, running_ns, lost;
};

struct event_set {
	enum event_role role;
	struct perf_event_attr attr; /* with `inherit` if it follows tasks */
	int cpu;                     /* -1 for any */
	uint32_t event;
	int output_fd, program_fd; /* 0 for none */
	ARRAY(int) fds;
	struct event_counts closed;
	bool may_change_period; /* it is fixed, but not the user's choice */
	unsigned period_changes;
};

struct event_set_list {
	ARRAY_FIELDS(struct event_set *);
};

/* `target` and `flags` are as for perf_event_open. These are false, with errno set, on failure. */
bool event_set_add(struct event_set *set, int target, unsigned long flags);
bool event_set_enable(const struct event_set *set, bool is_enabled);
void event_set_change_period(const struct event_set *set, uint64_t period);
/* Closes the events, but keeps their counts. More may be added. */
void event_set_close(struct event_set *set);

/* The kernel visits each task that has inherited an event. */
struct event_counts event_set_read(const struct event_set *set);

#endif
