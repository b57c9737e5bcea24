/*
 * Where each thread's stack ends. The kernel copies on into whatever lies above it, which for a
 * JVM's threads is most of each sample. Walks write this table, and whoever copies stacks reads it.
 */
#ifndef OPKIT_UNWIND_STACK_TOPS_H
#define OPKIT_UNWIND_STACK_TOPS_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum {
	STACK_TOP_SLOTS = 4096,
	/* Threads share slots. With the tid mixed in up here, another's top comes out far away. */
	STACK_TOP_TID_SHIFT = 42,
};

/* It starts zeroed. The BPF program knows this layout too. */
struct stack_tops {
	_Atomic uint64_t slots[STACK_TOP_SLOTS];
};

static inline uint64_t stack_top_mixed(uint64_t top, uint32_t tid)
{
	return top ? top ^ (uint64_t)tid << STACK_TOP_TID_SHIFT : 0;
}

/* A top of 0 forgets it. `tops` may be NULL. */
static inline void stack_tops_set(struct stack_tops *tops, uint32_t tid, uint64_t top)
{
	uint64_t mixed = stack_top_mixed(top, tid);
	if (tops && tops->slots[tid % STACK_TOP_SLOTS] != mixed)
		tops->slots[tid % STACK_TOP_SLOTS] = mixed;
}

/* How much of a copy from this stack pointer is of use: all of it, on any other stack. */
static inline size_t stack_tops_trim(const struct stack_tops *tops, uint32_t tid,
				     uint64_t stack_pointer, size_t size)
{
	uint64_t top = stack_top_mixed(tops->slots[tid % STACK_TOP_SLOTS], tid);
	return top > stack_pointer && top - stack_pointer < size ? (size_t)(top - stack_pointer)
								 : size;
}

#endif
