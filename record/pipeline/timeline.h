/*
 * Divides one thread's life among its stacks. Switches give the times exactly, but only some runs
 * and waits give a stack. The time of the others is pooled until one of their kind does.
 */
#ifndef OPKIT_PIPELINE_TIMELINE_H
#define OPKIT_PIPELINE_TIMELINE_H

#include "format/archive/types.h"
#include "format/base/array.h"

enum {
	/* Waits are of a kind if their lengths are within a factor of two. */
	WAIT_KINDS = 16
};

enum stretch_stack {
	STACK_UNKNOWN,
	STACK_OF_SAMPLE, /* the last one */
	STACK_OF_WAIT,
};

struct stretch {
	enum opa_state state;
	enum stretch_stack stack;
	uint64_t start_ns, length_ns;
};

struct stretch_list {
	ARRAY_FIELDS(struct stretch);
};

struct timeline_rules {
	uint64_t period_ns; /* of running time between samples */
	bool sees_kernel;   /* if not, time in the kernel gives no samples */
};

struct wait_pool {
	uint64_t blocked_ns, runnable_ns;
	uint64_t count;
};

struct timeline {
	struct timeline_rules rules;
	struct stretch_list *stretches; /* gets those that are ready */
	enum opa_state state;           /* OPA_STATE_NONE until that shows */
	uint64_t since_ns;              /* in that state */
	uint64_t booked_ns;             /* all time before it is in stretches or pools */
	uint64_t read_ns;               /* when the present wait was read, or 0 */
	uint64_t awake_ns;              /* when it was found to be over, or 0 */
	uint64_t doubt_until_ns;        /* switches may be missing before it */
	bool has_sample;                /* since the last wait */
	uint64_t running_ns, preempted_ns;
	/* Time in run queues that the kernel has counted, less what has been booked as runnable. */
	int64_t owed_delay_ns;
	struct wait_pool waits[WAIT_KINDS], woken; /* the last is for those found awake */
	uint64_t unknown_ns[OPA_STATE_COUNT];
};

void timeline_init(struct timeline *timeline, struct timeline_rules rules,
		   struct stretch_list *stretches, enum opa_state state, uint64_t time_ns);

void timeline_switch_in(struct timeline *timeline, uint64_t time_ns, uint64_t poll_interval_ns,
			uint64_t delay_ns);
/* `state` is the one that it goes into. */
void timeline_switch_out(struct timeline *timeline, uint64_t time_ns, enum opa_state state);
void timeline_find_awake(struct timeline *timeline, uint64_t time_ns);
void timeline_lose_switches(struct timeline *timeline, uint64_t time_ns, uint64_t until_ns);

/* Each is true if the stack is taken. It then holds for the stretches of this call too. */
bool timeline_sample(struct timeline *timeline, uint64_t time_ns);
bool timeline_read_wait(struct timeline *timeline, uint64_t from_ns, uint64_t until_ns);

/* Gives what is known up to that time. With `all`, what is pooled is given as unknown. */
void timeline_settle(struct timeline *timeline, uint64_t time_ns, bool all);

#endif
