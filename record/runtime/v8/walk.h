/*
 * Walks V8's frames in a copy of the stack. The heap is read later, so a function is named only if
 * its code has kept its place since the sample, and the frame is shown to run that code.
 */
#ifndef OPKIT_V8_WALK_H
#define OPKIT_V8_WALK_H

#include "format/archive/types.h"
#include "format/base/map.h"
#include "record/runtime/runtime.h"
#include "record/runtime/v8/codes.h"
#include "record/unwind/registers.h"
#include "record/unwind/unwind.h"

struct v8_range {
	uint64_t start, size;
};

/* A frame that stands for code with no function of its own. */
struct v8_label {
	struct opa_function function;
	struct opa_frame frame;
};

/* Whether the thread's stack has changed since the sample. */
enum v8_motion {
	V8_MOTION_UNKNOWN,
	V8_STANDS_STILL,
	V8_HAS_MOVED_ON,
};

/* Set `codes` and the ranges, and zero the rest. */
struct v8_walker {
	struct v8_codes *codes;
	/* Each isolate may map the builtins again, near the code that it makes. */
	ARRAY(struct v8_range) builtins;
	bool keeps_machine_code; /* a jitdump will name it, and has its instructions */
	uint64_t time_ns;
	enum v8_motion motion;          /* reset it for each sample */
	struct map interpreter_returns; /* as a set */
	struct v8_label unknown, regexp;
};

void v8_walker_deinit(struct v8_walker *walker);
bool v8_walker_is_builtin(const struct v8_walker *walker, uint64_t addr);

/* As in runtime.h. */
bool v8_walk(struct v8_walker *walker, const struct runtime_walk *walk, struct registers *registers,
	     struct frame_list *frames, enum opa_unwind_status *status_ret);
struct opa_frame *v8_leaf(struct v8_walker *walker, uint64_t addr);

#endif
