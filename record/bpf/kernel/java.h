/* What the BPF program needs to copy the frames that a virtual thread has on the Java heap. */
#ifndef OPKIT_BPF_KERNEL_JAVA_H
#define OPKIT_BPF_KERNEL_JAVA_H

#include <stdbool.h>
#include <stdint.h>

/*
 * A copy is a row of chunks, innermost first: each its address, its size, and those bytes, which
 * start this far below its stack pointer. A last size of 0 goes with the carrier's stack pointer.
 */
enum {
	JAVA_CHUNK_MARGIN = 16
};

struct java_process {
	uint64_t base;
	uint32_t shift;
	uint8_t is_narrow, is_colored;
	uint32_t stack_base, stack_size, entry;         /* in a JavaThread */
	uint32_t tail;                                  /* in a Continuation */
	uint32_t parent, sp, bottom, arguments, frames; /* in a StackChunk */
};

/* From the word at a field's place. ZGC's lowest set bit of 12 to 15 is just below the address. */
static inline uint64_t java_reference(const struct java_process *process, uint64_t word)
{
	if (process->is_narrow)
		return (uint32_t)word
			       ? process->base + ((word & UINT32_MAX) << (process->shift & 7))
			       : 0;
	if (!process->is_colored)
		return word;
	return word >> (word & 0x1000 ? 13 : word & 0x2000 ? 14 : word & 0x4000 ? 15 : 16);
}

#endif
