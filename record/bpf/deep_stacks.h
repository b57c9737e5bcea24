/* Lengthens the stack copies of samples with what the program of stack_copy_program.h has copied.
 */
#ifndef OPKIT_BPF_DEEP_STACKS_H
#define OPKIT_BPF_DEEP_STACKS_H

#include "format/base/buffer.h"
#include "record/bpf/stack_copy_program.h"
#include "record/stream/perf_record.h"
#include "record/stream/source.h"
#include "record/unwind/stack_tops.h"

/* The pieces of one sample. */
struct stack_rest {
	uint64_t began_ns, ended_ns;
	uint32_t cpu, offset;
	struct buffer bytes;
};

/* Zeroed, it lengthens nothing. */
struct deep_stacks {
	int ring_fd, tops_fd, program_fd;
	struct stack_tops *tops; /* shared with the program */
	uint64_t *consumed;
	const uint64_t *produced; /* the data follows, a page on */
	ARRAY(struct stack_rest) waiting;
};

/* False if the kernel refuses. It takes root, or CAP_BPF with CAP_PERFMON. */
bool deep_stacks_init(struct deep_stacks *deep, size_t stack_pointer_at);
void deep_stacks_deinit(struct deep_stacks *deep);

/* A supplement, which lengthens each sample. */
struct source deep_stacks_source(struct deep_stacks *deep);
void deep_stacks_add(struct deep_stacks *deep, const struct deep_piece *piece);

/* Takes records in time order. Returns the same one, or frees it and returns a longer one. */
struct perf_record *deep_stacks_lengthen(struct deep_stacks *deep, struct perf_record *record);

#endif
