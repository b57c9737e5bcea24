/* Turns the text of /proc/PID/stack back into addresses, which then get frames as any others do. */
#ifndef OPKIT_IMAGES_KERNEL_TRACE_H
#define OPKIT_IMAGES_KERNEL_TRACE_H

#include "record/images/kernel.h"

enum {
	KERNEL_TRACE_DEPTH = 64
};

/* Gives return addresses, innermost first, and their number. The text may be NULL. */
size_t kernel_trace_parse(struct kernel *kernel, const char *text,
			  uint64_t addrs[KERNEL_TRACE_DEPTH]);

#endif
