/* What a Go sample holds besides its own stack: the other one of its thread. */
#ifndef OPKIT_UNWIND_GO_STACKS_H
#define OPKIT_UNWIND_GO_STACKS_H

#include <stdint.h>

struct go_process {
	int32_t g_in_tls;     /* from the thread pointer */
	uint32_t curg_offset; /* in an m */
};

/* The bytes from `addr` on follow it. */
struct go_other_stack {
	uint64_t addr;
	uint64_t pc; /* where a goroutine left off at `addr`; 0 for any other stack */
};

#endif
