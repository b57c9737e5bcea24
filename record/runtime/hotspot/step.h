/* One step of a walk through the JVM's code. One file for each CPU implements it. */
#ifndef OPKIT_HOTSPOT_STEP_H
#define OPKIT_HOTSPOT_STEP_H

#include "format/archive/types.h"
#include "record/runtime/hotspot/blobs.h"
#include "record/runtime/hotspot/jvm.h"
#include "record/unwind/registers.h"

/* How the walk came to an address, which says what must hold there if the step was right. */
enum arrival {
	INTERRUPTED,
	FROM_JAVA,   /* a described call, the interpreter, or the call stub */
	FROM_STUB,   /* that, or a call of the stub */
	CALLED_STUB, /* a call of the stub, and nothing else */
	FROM_NATIVE, /* anything in the code cache */
	TO_NATIVE,   /* native code */
};

struct position {
	uint64_t pc, sp, fp;
	enum arrival arrival;
	const struct blob *callee;
};

enum {
	MAX_CALLERS = 12
};

struct step {
	struct opa_frame *frame; /* NULL if the code stands for none */
	/* Where the caller may be, likeliest first. Code that is busy with the stack has several.
	 */
	struct position callers[MAX_CALLERS];
	size_t caller_count;
	enum opa_unwind_status unwind_status; /* if there is none */
};

/*
 * False if the position cannot be right. `registers` are those of the walk's first position, which
 * has no callee, and are used only there. One that is not known must be 0, as must such an `fp`.
 */
bool hotspot_step(struct jvm *jvm, const struct stack_copy *stack,
		  const struct registers *registers, struct position at, struct step *ret);

#endif
