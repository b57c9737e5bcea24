#include "record/unwind/go_switch.h"

#include "format/elf/cpu.h"

enum {
	WORD = 8,
	RBP = 6,
	RSP = 7,
	RIP = 16,
	/* Further off, a copy that runs past the end of its stack may hold another. */
	NEAR = 4096,
	/* No call comes before the place to resume at, and it may be a function's first byte. */
	INTO_RESUME = 1,
};

static bool holds(const struct stack_copy *stack, uint64_t addr)
{
	return addr - stack->addr < stack->size;
}

static void swap(struct go_stacks *stacks)
{
	const struct stack_copy own = stacks->own;
	stacks->own = stacks->other;
	stacks->other = own;
	stacks->resume_pc = 0;
}

void go_follow_stack_pointer(struct go_stacks *stacks, uint64_t sp)
{
	if (holds(&stacks->other, sp))
		swap(stacks);
}

/* Go preserves no register across a call, but for the frame pointer. */
static void arrive(struct registers *registers, uint64_t pc, uint64_t sp)
{
	registers->pc = registers->values[RIP] = pc;
	registers->values[RSP] = sp;
	registers->known = (registers->known & 1U << RBP) | 1U << RSP | 1U << RIP;
}

static enum go_outcome return_from(const struct stack_copy *stack, uint64_t cfa, bool restores_rbp,
				   struct registers *registers)
{
	uint64_t pc;
	if (!stack_copy_read(stack, cfa - WORD, &pc))
		return GO_LEFT_COPY;
	if (restores_rbp && stack_copy_read(stack, cfa - 2 * WORD, &registers->values[RBP]))
		registers->known |= 1U << RBP;
	arrive(registers, pc, cfa);
	return GO_STEPPED;
}

/* Its frame on the goroutine's stack is a forgery, and the frame pointer leads to the true one. */
static enum go_outcome leave_callback(struct go_stacks *stacks, uint64_t cfa, uint64_t rbp,
				      struct registers *registers)
{
	if (!holds(&stacks->other, rbp)) {
		enum go_outcome outcome = return_from(&stacks->own, cfa, false, registers);
		registers->pc += INTO_RESUME;
		return outcome == GO_STEPPED ? GO_SKIPPED_C : GO_LOST;
	}
	uint64_t pc = 0;
	stack_copy_read(&stacks->own, cfa - WORD, &pc);
	swap(stacks);
	stacks->resume_pc = pc;
	stacks->resume_sp = cfa;
	return return_from(&stacks->own, rbp + 2 * WORD, true, registers);
}

enum go_outcome go_step(struct go_stacks *stacks, const struct unwind_rule *rule,
			bool was_interrupted, struct registers *registers)
{
	uint64_t sp = registers->values[RSP], cfa = sp + (uint64_t)rule->cfa_offset;
	uint64_t rbp = registers->known >> RBP & 1 ? registers->values[RBP] : 0;
	bool has_frame = rule->cfa_offset > WORD, has_record = rbp == cfa - 2 * WORD;
	if (!(registers->known >> RSP & 1))
		return GO_LOST;
	if (rule->kind == RULE_SIMPLE || rule->kind == RULE_GO_RESUME || (has_frame && has_record))
		return return_from(&stacks->own, cfa, has_frame && (has_record || !was_interrupted),
				   registers);
	if (rule->kind == RULE_GO_CALLBACK && has_frame)
		return leave_callback(stacks, cfa, rbp, registers);
	bool is_on_own = rbp >= sp && holds(&stacks->own, rbp);
	if (has_frame && is_on_own)
		return return_from(&stacks->own, rbp + 2 * WORD, true, registers);
	if (!has_frame && was_interrupted && is_on_own && rbp - sp < NEAR)
		return return_from(&stacks->own, cfa, false, registers);
	if (rule->kind != RULE_GO_BORROW && stacks->resume_pc) {
		arrive(registers,
		       stacks->resume_pc + (rule->kind != RULE_GO_GROW ? INTO_RESUME : 0),
		       stacks->resume_sp);
		swap(stacks);
		return GO_STEPPED;
	}
	return rule->kind == RULE_GO_GROW || (!has_frame && rule->kind != RULE_GO_SYSTEM)
		       ? GO_LOST
		       : GO_LEFT_COPY;
}
