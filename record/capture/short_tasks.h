/*
 * A new task's events start with a whole period, so a task that is shorter is never sampled. While
 * such tasks matter, the BPF program takes its samples from events on whole CPUs, and keeps those
 * of the target. At other times these are off, so that idle CPUs sleep and others' work is left
 * alone.
 */
#ifndef OPKIT_CAPTURE_SHORT_TASKS_H
#define OPKIT_CAPTURE_SHORT_TASKS_H

#include "record/bpf/kernel/shared.h"
#include "record/capture/event_set.h"
#include "record/stream/source.h"

/* Set the first four members, and zero the rest. */
struct short_tasks {
	const struct event_set_list *sets;
	struct program_state *state;
	uint64_t interval_ns; /* between samples */
	/*
	 * A task's own timer is set anew at each context switch. With this many switches in an
	 * interval, CPUs' timers are cheaper, and the tasks' are stopped. 0 if they must keep
	 * counting.
	 */
	uint64_t busy_switches;

	uint64_t debt; /* in samples: so many would make the recent tasks unimportant */
	uint64_t last_task_ns, patience_ns;
	uint64_t varied_ns;
	uint64_t switches, counted_from_ns, busy_until_ns;
	bool is_on, is_stopped;
};

/* A supplement, which only watches the records. */
struct source short_tasks_source(struct short_tasks *tasks);

#endif
