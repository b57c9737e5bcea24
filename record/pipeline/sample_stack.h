/* Puts a sample's stack together: the kernel's frames from its chain, the user's by unwinding. */
#ifndef OPKIT_PIPELINE_SAMPLE_STACK_H
#define OPKIT_PIPELINE_SAMPLE_STACK_H

#include "format/archive/types.h"
#include "record/images/image.h"
#include "record/images/image_store.h"
#include "record/images/kernel.h"
#include "record/pipeline/tasks.h"
#include "record/stream/perf_record.h"
#include "record/unwind/registers.h"
#include "record/unwind/stack_tops.h"
#include "record/unwind/unwind.h"

struct stack_sources {
	const struct sampled_cpu *sampled_cpu; /* NULL if we do not unwind */
	struct kernel *kernel;
	struct process *process;
	struct image_store *images; /* NULL if mappings are not to be checked */
	struct image *unmapped;     /* takes the addresses that are in no mapping */
	/*
	 * Unless this is NULL, nothing that processes share is changed. It is set if that would
	 * have been needed, and the stack is then of no use.
	 */
	bool *has_missed;
	struct stack_tops *tops; /* may be NULL */
};

/* For a process that was last seen in exec: whether the registers are now the new program's. */
bool sample_follows_exec(const struct process *process, const struct perf_sample *sample);

/* Replaces the list's contents with at least one frame, from the leaf outwards. */
enum opa_unwind_status sample_stack(const struct stack_sources *sources,
				    const struct perf_record *record, struct frame_list *ret);

#endif
