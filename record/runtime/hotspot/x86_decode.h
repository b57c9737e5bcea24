/* Decodes x86-64 instructions only so far as to know their length and what they do to rsp. */
#ifndef OPKIT_HOTSPOT_X86_DECODE_H
#define OPKIT_HOTSPOT_X86_DECODE_H

#include "format/base/cursor.h"

enum x86_flow {
	X86_GOES_ON, /* as a call does, once it returns */
	/* It jumps or returns, gives rsp a value that is not known, or is not known itself. */
	X86_LEAVES,
};

struct x86_effect {
	enum x86_flow flow;
	int64_t sp_change;
};

/* Takes one instruction from the cursor. */
struct x86_effect x86_decode(struct cursor *code);

#endif
