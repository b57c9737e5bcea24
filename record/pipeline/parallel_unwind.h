/*
 * Walks a batch's stacks on several threads, before its records are applied one by one. The threads
 * only look things up, so they need no locks: a stack with a new address is left for later.
 */
#ifndef OPKIT_PIPELINE_PARALLEL_UNWIND_H
#define OPKIT_PIPELINE_PARALLEL_UNWIND_H

#include "format/archive/types.h"
#include "record/pipeline/sample_stack.h"
#include "record/pipeline/tasks.h"
#include "record/stream/perf_record.h"
#include "record/unwind/unwind.h"

struct walked_stack {
	struct process *process; /* NULL if the stack has not been walked */
	uint64_t process_serial;
	unsigned worker;
	enum opa_unwind_status unwind_status;
	struct frame_list frames;
};

/* Set the pool, which it then owns, and zero the rest. */
struct parallel_unwind {
	struct thread_pool *pool;
	ARRAY(struct walked_stack) stacks; /* one for each record of the last batch */
};

void parallel_unwind_deinit(struct parallel_unwind *parallel);

/* `sources` need no process. */
void parallel_unwind_run(struct parallel_unwind *parallel, const struct tasks *tasks,
			 const struct stack_sources *sources, struct perf_record *const *records,
			 size_t count);

#endif
