/*
 * A BPF program that runs with each sample, and copies the part of a deep stack that the kernel's
 * own copy of 64 KB does not reach.
 */
#ifndef OPKIT_BPF_STACK_COPY_PROGRAM_H
#define OPKIT_BPF_STACK_COPY_PROGRAM_H

#include <stddef.h>
#include <stdint.h>

enum {
	DEEP_PIECE_SIZE = 4096,
	/* The first piece lies this many from the stack pointer's, inside the kernel's copy. */
	DEEP_FIRST_PIECE = 13,
	DEEP_MAX_PIECES = 64,
};

/* A sample's pieces come in order, but among those of other CPUs. */
struct deep_piece {
	uint64_t began_ns; /* the same for all pieces of a sample */
	uint64_t copied_ns;
	uint32_t cpu;
	uint32_t offset; /* from the stack pointer */
	uint8_t bytes[DEEP_PIECE_SIZE];
};

/* Each returns a descriptor, or -1 if the kernel refuses. */
int deep_ring_create(size_t size);
int deep_tops_create(void); /* to be mapped as a struct stack_tops */
int stack_copy_program_load(int ring_fd, int tops_fd, size_t stack_pointer_at);

#endif
