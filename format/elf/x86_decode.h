/* Decodes x86-64 instructions only so far as following a function's stack frame needs. */
#ifndef OPKIT_ELF_X86_DECODE_H
#define OPKIT_ELF_X86_DECODE_H

#include "format/base/cursor.h"

/* Registers are numbered as in the instructions. */
enum {
	X86_RSP = 4,
	X86_RBP = 5,
	X86_R11 = 11,
	X86_NO_REGISTER = 16,
};

enum x86_flow {
	X86_GOES_ON,
	X86_CALLS,
	X86_BRANCHES,
	X86_JUMPS,
	X86_JUMPS_ANYWHERE,
	X86_RETURNS,
	X86_STOPS,
	X86_UNKNOWN,
};

enum x86_change_kind {
	X86_NOTHING, /* that code which builds or takes down a frame would do */
	X86_MOVE,    /* target = source + offset */
	X86_LOAD,    /* target = *(source + offset) */
	X86_STORE,   /* *(target + offset) = source */
	X86_PUSH,
	X86_POP,
	X86_LEAVE,
};

/* X86_NO_REGISTER stands for a value that is not known, or a place that is of no interest. */
struct x86_change {
	enum x86_change_kind kind;
	uint8_t target, source;
	int64_t offset;
};

struct x86_instruction {
	enum x86_flow flow;
	int64_t distance; /* of a branch or a jump, from the instruction's end */
	struct x86_change change;
};

/* Takes one instruction from the cursor. */
struct x86_instruction x86_decode(struct cursor *code);

/* False if it gives rsp a value that does not follow from the one before. */
bool x86_moves_sp_by(const struct x86_change *change, int64_t *ret);

#endif
