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
	/* Go's functions that change stacks. Their rules are otherwise simple ones. */
	RULE_GO_SYSTEM,   /* from a goroutine's to the system stack, leaving a place to resume at */
	RULE_GO_GROW,     /* the same, but the frame pointer does not lead back */
	RULE_GO_BORROW,   /* only the frame pointer leads back */
	RULE_GO_CALLBACK, /* from C to a goroutine */
	RULE_GO_RESUME,   /* that place, which is no frame */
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
	/* Only where that is not the return address register, as in a signal frame on aarch64. */
	struct rule_expression pc;
};

struct unwind_rule {
	uint8_t kind;
	/* No call led here. The frame above it, if any, was interrupted. */
	bool is_signal_frame : 1;
	/* Nothing shows that this code keeps a frame pointer, but the rule takes it that it does.
	 */
	bool is_assumed : 1;
	bool follows_clone : 1; /* so it is the outermost frame where the system call gave 0 */
	bool is_go : 1; /* on x86-64: a frame of any size starts with the caller's frame pointer */
	uint8_t cfa_register;
	int32_t cfa_offset;
	union {
		/* For each of the CPU's `saved` registers: words from the CFA, or 0 if unchanged.
		 */
		int16_t saved_at[RULE_MAX_SAVED];
		const struct general_rule *general;
	};
};

/* The caller's frame pointer lies right below the return address. */
static inline bool rule_saves_frame_record(const struct unwind_rule *rule)
{
	return rule->kind == RULE_SIMPLE && rule->saved_at[0] &&
	       rule->saved_at[1] == rule->saved_at[0] - 1;
}

#endif
