/* Follows Go from one of a thread's stacks to the other. */
#ifndef OPKIT_UNWIND_GO_SWITCH_H
#define OPKIT_UNWIND_GO_SWITCH_H

#include "format/elf/rule.h"
#include "record/unwind/registers.h"

struct go_stacks {
	struct stack_copy own, other;
	/* Where the goroutine left off, if that is on the other stack. The pc is 0 if not. */
	uint64_t resume_pc, resume_sp;
};

enum go_outcome {
	GO_STEPPED,
	GO_SKIPPED_C, /* it has stepped, but past C frames that are not in the sample */
	GO_LEFT_COPY, /* only frame pointers lead on */
	GO_LOST,
};

/* For a rule with `is_go`, in place of unwind_step(). It may swap the stacks. */
enum go_outcome go_step(struct go_stacks *stacks, const struct unwind_rule *rule,
			bool was_interrupted, struct registers *registers);

/* After a signal frame. */
void go_follow_stack_pointer(struct go_stacks *stacks, uint64_t sp);

#endif
