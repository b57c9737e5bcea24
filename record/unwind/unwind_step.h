/* Applies one unwind rule. It reads nothing but the registers and the stack copy. */
#ifndef OPKIT_UNWIND_UNWIND_STEP_H
#define OPKIT_UNWIND_UNWIND_STEP_H

#include "format/elf/cpu.h"
#include "format/elf/rule.h"
#include "record/unwind/registers.h"

enum step_result {
	STEP_DONE,
	STEP_OUTSIDE_COPY,
	STEP_IMPOSSIBLE, /* the rule needs an unknown register, or an operation that we lack */
};

/* Turns the registers into the caller's. They stay as they were unless the result is STEP_DONE. */
enum step_result unwind_step(const struct cpu *cpu, const struct unwind_rule *rule,
			     const struct stack_copy *stack, struct registers *registers);

/* Whether the rule finds its frame through a word below the stack pointer. */
bool unwind_reads_red_zone(const struct cpu *cpu, const struct unwind_rule *rule);
/* For such a rule, given that word. */
enum step_result unwind_step_with_red_zone(const struct cpu *cpu, const struct unwind_rule *rule,
					   const struct stack_copy *stack, uint64_t word,
					   struct registers *registers);

#endif
