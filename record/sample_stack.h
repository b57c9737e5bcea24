/* Puts a sample's stack together: the kernel's frames from its chain, the user's by unwinding. */
#ifndef OPKIT_RECORD_SAMPLE_STACK_H
#define OPKIT_RECORD_SAMPLE_STACK_H

#include "record/kernel.h"
#include "record/tasks.h"

struct stack_sources {
	const struct sampled_cpu *sampled_cpu; /* NULL for no call graphs */
	struct kernel *kernel;
	struct process *process;
	struct image *unmapped; /* takes the addresses that are in no mapping */
};

/* Replaces the list's contents with at least one frame, from the leaf outwards. */
enum opa_ending sample_stack(const struct stack_sources *sources, const struct perf_record *record,
			     struct frame_list *ret);

#endif
