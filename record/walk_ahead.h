/*
 * Walks a batch's stacks on several threads, before its records are applied one by one. The threads
 * only look things up, so they need no locks: a stack with a new address is left for later.
 */
#ifndef OPKIT_RECORD_WALK_AHEAD_H
#define OPKIT_RECORD_WALK_AHEAD_H

#include "record/crew.h"
#include "record/sample_stack.h"

struct walked_stack {
	struct process *process; /* NULL if the stack has not been walked */
	uint64_t process_serial;
	unsigned member;
	enum opa_ending ending;
	struct frame_list frames;
};

/* Set the crew, which it then owns, and zero the rest. */
struct walk_ahead {
	struct crew *crew;
	ARRAY(struct walked_stack) stacks; /* one for each record of the last batch */
};

void walk_ahead_deinit(struct walk_ahead *ahead);

/* `sources` need no process. */
void walk_ahead_run(struct walk_ahead *ahead, const struct tasks *tasks,
		    const struct stack_sources *sources, struct perf_record *const *records,
		    size_t count);

#endif
