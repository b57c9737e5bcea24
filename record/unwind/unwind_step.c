#include "record/unwind/unwind_step.h"

#include <dwarf.h>

enum {
	EXPRESSION_DEPTH = 16
};

static bool is_known(const struct registers *registers, uint64_t number)
{
	return number < RULE_MAX_REGISTERS && registers->known >> number & 1;
}

/*
 * Compilers leave a register's rule in place after its pop. The slot is then below the stack
 * pointer, outside the copy, and the register already holds what was in it.
 */
static bool was_popped(const struct stack_copy *stack, uint64_t slot)
{
	return slot < stack->addr;
}

/* Elsewhere that register is the program counter. A caller's link register is never known. */
static bool is_in_link_register(const struct cpu *cpu, const struct registers *registers)
{
	return cpu->has_link_register && is_known(registers, cpu->return_address);
}

static bool find_cfa(const struct cpu *cpu, const struct unwind_rule *rule,
		     const struct registers *registers, uint64_t *ret)
{
	*ret = registers->values[rule->cfa_register] + (uint64_t)rule->cfa_offset;
	if (is_known(registers, rule->cfa_register))
		return true;
	/* The step before lost the stack pointer, but led to this function's frame record. */
	*ret = registers->values[cpu->frame_pointer] -
	       (uint64_t)(rule->saved_at[1] * cpu->word_size);
	return rule->cfa_register == cpu->stack_pointer && rule_saves_frame_record(rule) &&
	       is_known(registers, cpu->frame_pointer);
}

static enum step_result step_simple(const struct cpu *cpu, const struct unwind_rule *rule,
				    const struct stack_copy *stack, struct registers *registers)
{
	uint64_t cfa;
	uint64_t return_address = registers->values[cpu->return_address];
	if (!find_cfa(cpu, rule, registers, &cfa) ||
	    (!rule->saved_at[0] && !is_in_link_register(cpu, registers)))
		return STEP_IMPOSSIBLE;
	if (rule->saved_at[0] &&
	    !stack_copy_read(stack, cfa + (uint64_t)(rule->saved_at[0] * cpu->word_size),
			     &return_address))
		return STEP_OUTSIDE_COPY;
	uint32_t known = registers->known & cpu->saved_mask;
	for (size_t i = 1; i < cpu->saved_count; i++) {
		if (!rule->saved_at[i])
			continue;
		uint64_t slot = cfa + (uint64_t)(rule->saved_at[i] * cpu->word_size);
		if (stack_copy_read(stack, slot, &registers->values[cpu->saved[i]]))
			known |= 1U << cpu->saved[i];
		else if (!was_popped(stack, slot))
			known &= ~(1U << cpu->saved[i]);
	}
	registers->pc = registers->values[cpu->return_address] = return_address;
	registers->values[cpu->stack_pointer] = cfa;
	registers->known = known | 1U << cpu->stack_pointer | 1U << cpu->return_address;
	/* A frame record does not tell where its frame ends. */
	if (cpu->has_link_register && rule->is_assumed)
		registers->known &= ~(1U << cpu->stack_pointer);
	return STEP_DONE;
}

struct machine {
	const struct registers *registers;
	const struct stack_copy *stack;
	uint64_t cfa;
	uint64_t values[EXPRESSION_DEPTH];
	size_t depth;
	bool is_value; /* the result is the register's value, not the address that holds it */
};

static enum step_result push(struct machine *machine, uint64_t value)
{
	if (machine->depth == EXPRESSION_DEPTH)
		return STEP_IMPOSSIBLE;
	machine->values[machine->depth++] = value;
	return STEP_DONE;
}

static enum step_result push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
	if (!is_known(machine->registers, number))
		return STEP_IMPOSSIBLE;
	return push(machine, machine->registers->values[number] + offset);
}

static enum step_result run_binary(struct machine *machine, uint8_t atom)
{
	if (machine->depth < 2)
		return STEP_IMPOSSIBLE;
	uint64_t b = machine->values[--machine->depth];
	uint64_t a = machine->values[--machine->depth];
	switch (atom) {
	case DW_OP_plus:
		return push(machine, a + b);
	case DW_OP_minus:
		return push(machine, a - b);
	case DW_OP_mul:
		return push(machine, a * b);
	case DW_OP_and:
		return push(machine, a & b);
	case DW_OP_or:
		return push(machine, a | b);
	case DW_OP_shl:
		return push(machine, b < 64 ? a << b : 0);
	case DW_OP_shr:
		return push(machine, b < 64 ? a >> b : 0);
	case DW_OP_ge:
		return push(machine, (int64_t)a >= (int64_t)b);
	case DW_OP_lt:
		return push(machine, (int64_t)a < (int64_t)b);
	default:
		return STEP_IMPOSSIBLE;
	}
}

static enum step_result run_on_top(struct machine *machine, const Dwarf_Op *op)
{
	if (!machine->depth)
		return STEP_IMPOSSIBLE;
	uint64_t *top = &machine->values[machine->depth - 1];
	switch (op->atom) {
	case DW_OP_plus_uconst:
		*top += op->number;
		return STEP_DONE;
	case DW_OP_deref:
		return stack_copy_read(machine->stack, *top, top) ? STEP_DONE : STEP_OUTSIDE_COPY;
	case DW_OP_dup:
		return push(machine, *top);
	case DW_OP_drop:
		machine->depth--;
		return STEP_DONE;
	case DW_OP_stack_value:
		machine->is_value = true;
		return STEP_DONE;
	default:
		return run_binary(machine, op->atom);
	}
}

static enum step_result run_op(struct machine *machine, const Dwarf_Op *op)
{
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		return push(machine, op->atom - DW_OP_lit0);
	if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		return push(machine, op->number);
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return push_register(machine, op->atom - DW_OP_breg0, op->number);
	switch (op->atom) {
	case DW_OP_bregx:
		return push_register(machine, op->number, op->number2);
	case DW_OP_regx:
		machine->is_value = true;
		return push_register(machine, op->number, 0);
	case DW_OP_call_frame_cfa:
		return push(machine, machine->cfa);
	default:
		return run_on_top(machine, op);
	}
}

static enum step_result evaluate(struct machine *machine, struct rule_expression expression,
				 uint64_t *ret)
{
	machine->depth = 0;
	machine->is_value = false;
	for (size_t i = 0; i < expression.count; i++) {
		enum step_result result = run_op(machine, &expression.ops[i]);
		if (result != STEP_DONE)
			return result;
	}
	if (!machine->depth)
		return STEP_IMPOSSIBLE;
	*ret = machine->values[machine->depth - 1];
	return STEP_DONE;
}

static enum step_result recover_register(struct machine *machine, const struct cpu *cpu,
					 const struct general_rule *rule, unsigned number,
					 uint64_t *ret)
{
	bool may_be_kept = number == cpu->return_address
				   ? is_in_link_register(cpu, machine->registers)
				   : is_known(machine->registers, number);
	if (!rule->registers[number].count) {
		*ret = number == cpu->stack_pointer ? machine->cfa
						    : machine->registers->values[number];
		bool is_kept = may_be_kept && rule->unchanged >> number & 1;
		return is_kept || number == cpu->stack_pointer ? STEP_DONE : STEP_IMPOSSIBLE;
	}
	uint64_t location;
	enum step_result result = evaluate(machine, rule->registers[number], &location);
	if (result != STEP_DONE)
		return result;
	if (machine->is_value)
		*ret = location;
	else if (may_be_kept && number != cpu->return_address && cpu->saved_mask >> number & 1 &&
		 was_popped(machine->stack, location))
		*ret = machine->registers->values[number];
	else if (!stack_copy_read(machine->stack, location, ret))
		return STEP_OUTSIDE_COPY;
	return STEP_DONE;
}

static enum step_result step_general(const struct cpu *cpu, const struct general_rule *rule,
				     const struct stack_copy *stack, struct registers *registers)
{
	struct machine machine = {.registers = registers, .stack = stack};
	struct registers caller = {0};
	enum step_result result = evaluate(&machine, rule->cfa, &machine.cfa);
	for (unsigned i = 0; i < cpu->register_count && result == STEP_DONE; i++) {
		enum step_result recovered =
			recover_register(&machine, cpu, rule, i, &caller.values[i]);
		if (recovered == STEP_DONE)
			caller.known |= 1U << i;
		else if (i == cpu->return_address || i == cpu->stack_pointer)
			result = recovered;
	}
	caller.pc = caller.values[cpu->return_address];
	uint64_t slot;
	if (result == STEP_DONE && rule->pc.count) {
		result = evaluate(&machine, rule->pc, &slot);
		if (result == STEP_DONE && !stack_copy_read(stack, slot, &caller.pc))
			result = STEP_OUTSIDE_COPY;
	}
	if (result == STEP_DONE)
		*registers = caller;
	return result;
}

enum step_result unwind_step(const struct cpu *cpu, const struct unwind_rule *rule,
			     const struct stack_copy *stack, struct registers *registers)
{
	enum step_result result = STEP_IMPOSSIBLE;
	if (rule->kind == RULE_SIMPLE)
		result = step_simple(cpu, rule, stack, registers);
	if (rule->kind == RULE_GENERAL)
		result = step_general(cpu, rule->general, stack, registers);
	/* The call overwrote the caller's link register; a signal did not. */
	if (result == STEP_DONE && cpu->has_link_register && !rule->is_signal_frame)
		registers->known &= ~(1U << cpu->return_address);
	return result;
}

/* breg SP -N; deref; and then anything. */
bool unwind_reads_red_zone(const struct cpu *cpu, const struct unwind_rule *rule)
{
	const struct rule_expression *cfa = rule->kind == RULE_GENERAL ? &rule->general->cfa : NULL;
	return cfa && cfa->count >= 2 && cfa->count <= EXPRESSION_DEPTH &&
	       cfa->ops[0].atom == DW_OP_breg0 + cpu->stack_pointer &&
	       (int64_t)cfa->ops[0].number < 0 && cfa->ops[1].atom == DW_OP_deref;
}

enum step_result unwind_step_with_red_zone(const struct cpu *cpu, const struct unwind_rule *rule,
					   const struct stack_copy *stack, uint64_t word,
					   struct registers *registers)
{
	struct general_rule general = *rule->general;
	Dwarf_Op ops[EXPRESSION_DEPTH];
	memcpy(ops, general.cfa.ops, general.cfa.count * sizeof(*ops));
	ops[1] = (Dwarf_Op){.atom = DW_OP_constu, .number = word};
	general.cfa = (struct rule_expression){ops + 1, general.cfa.count - 1};
	return step_general(cpu, &general, stack, registers);
}
