/* Walks a user stack from a sample. It never guesses: a walk that cannot go on says why. */
#ifndef OPKIT_UNWIND_UNWIND_H
#define OPKIT_UNWIND_UNWIND_H

#include "format/archive/types.h"
#include "format/elf/cpu.h"
#include "format/elf/rule.h"
#include "record/unwind/registers.h"

/* The unwind cache: all that is known of one address in one image. */
struct unwind_entry {
	struct unwind_rule rule;
	bool has_rule;
	bool has_depth;
	uint32_t depth; /* see binary_frame_depth() */
	struct opa_frame frame;
};

struct frame_list {
	ARRAY_FIELDS(struct opa_frame *);
};

struct addr_list {
	ARRAY_FIELDS(uint64_t);
};

struct walk {
	const struct cpu *cpu;
	struct registers registers;
	struct stack_copy stack;
	/* See go_stacks.h. Its word size is 0 unless the sample tells of it. */
	struct stack_copy other_stack;
	uint64_t other_pc;
	/* Appends a frame that stands for callers which are known to be missing. Optional. */
	void (*add_gap)(void *context, struct frame_list *frames);
	/* The return addresses that the kernel found by following frame pointers. */
	const uint64_t *chain;
	size_t chain_length;
	/* An entry with its rule, or NULL if no code is mapped at the address. */
	struct unwind_entry *(*find_entry)(void *context, uint64_t addr, bool is_return_address);
	/*
	 * find_entry() gives this for code whose runtime has frames of its own kind. The function
	 * appends them, and is true if they lead back to native code, whose registers it then sets.
	 */
	const struct unwind_entry *runtime_entry;
	bool (*walk_runtime)(void *context, bool was_interrupted, struct registers *registers,
			     struct frame_list *frames, enum opa_unwind_status *status_ret);
	/* For a frame whose rule needs an unknown register: see binary_frame_depth(). Optional. */
	uint32_t (*find_depth)(void *context, struct unwind_entry *entry);
	void *context;
	/* Unless NULL, it gets the outermost frame's stack pointer, if the copy reaches that far.
	 */
	uint64_t *top_ret;
	/* Unless NULL, it gets the stack pointer of each frame that has one, at the frame's index.
	 */
	struct addr_list *sps_ret;
};

/* Appends frames from the leaf outwards; none if the leaf itself is not in any code. */
enum opa_unwind_status unwind(const struct walk *walk, struct frame_list *frames);

#endif
