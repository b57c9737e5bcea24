/* The open counters: one for each event, PMU, and task or CPU. */
#ifndef OPKIT_OCOUNT_COUNTERS_H
#define OPKIT_OCOUNT_COUNTERS_H

#include "record/events/event.h"
#include "record/ocount/report.h"
#include "record/ocount/tally.h"

enum counter_scope {
	COUNTER_ON_CPU,
	COUNTER_ON_THREAD,
	COUNTER_ON_THREAD_AND_OFFSPRING,
	COUNTER_ON_COMMAND, /* with its offspring, from its exec on */
};

struct counter {
	int fd;
	uint32_t id; /* of its CPU or task */
	size_t event_index;
	const struct event_code *code;
	struct reading last;
};

/*
 * The kernel counts a task's time on another type of core as time that an event had to wait. A
 * software event needs no counter, so one on each CPU tells how long the task really was there.
 */
struct cpu_timer {
	int fd;
	uint32_t id, cpu;
	struct reading last, increase;
};

/* It starts zeroed but for `events`. */
struct counters {
	const struct event_list *events;
	ARRAY(struct counter) open;
	ARRAY(struct cpu_timer) timers; /* in the same order of tasks */
};

/* How many descriptors counters_add() takes. */
size_t counters_descriptors_for_each(const struct event_list *events, enum counter_scope target);

/* Opens every event on one CPU or task. Returns 0, or opens none and returns the errno. */
int counters_add(struct counters *counters, enum counter_scope target, uint32_t id,
		 const struct event **refused_ret);
/* Closes them all. More can be added afterwards. */
void counters_deinit(struct counters *counters);

/* Replaces the rows with what has been counted since the last call. */
struct error *counters_read(struct counters *counters, bool separates_ids, struct count_rows *ret);

#endif
