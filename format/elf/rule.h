/* How to get from a frame to its caller. Registers have their DWARF numbers. */
#ifndef OPKIT_ELF_RULE_H
#define OPKIT_ELF_RULE_H

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	RULE_MAX_REGISTERS = 32,
	RULE_MAX_SAVED = 8
};

enum rule_kind {
	RULE_NONE,
	RULE_OUTERMOST,
	RULE_SIMPLE,
	RULE_GENERAL,
};

struct rule_expression {
	const Dwarf_Op *ops;
	size_t count;
};

/* Signal frames, PLT stubs, realigned stacks and hand-written code need one of these. */
struct general_rule {
	struct rule_expression cfa;
	/* Where each register of the caller is; if it has no operations, see `unchanged`. */
	struct rule_expression registers[RULE_MAX_REGISTERS];
	uint32_t unchanged; /* a bit for each register */
};

struct unwind_rule {
	uint8_t kind;
	/* The frame above it was interrupted, so its address is no return address. */
	bool is_signal_frame;
	/* Nothing shows that this code keeps a frame pointer, but the rule takes it that it does.
	 */
	bool is_assumed;
	uint8_t cfa_register;
	int32_t cfa_offset;
	union {
		/* For each of the CPU's `saved` registers: words from the CFA, or 0 if unchanged.
		 */
		int8_t saved_at[RULE_MAX_SAVED];
		const struct general_rule *general;
	};
};

#endif
