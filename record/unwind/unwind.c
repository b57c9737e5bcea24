#include "record/unwind/unwind.h"

#include "record/unwind/go_switch.h"
#include "record/unwind/unwind_step.h"

enum {
	/* For a frame's address that was kept below the stack pointer. */
	LARGEST_SEARCHED_FRAME = 4096,
};

static bool uses_frame_pointer(const struct cpu *cpu, const struct unwind_rule *rule)
{
	const struct unwind_rule *standard = &cpu->frame_pointer_rule;
	if (rule->is_go)
		return rule->kind != RULE_GO_CALLBACK && rule->kind != RULE_GO_GROW;
	if (cpu->has_link_register)
		return rule_saves_frame_record(rule);
	return rule->kind == RULE_SIMPLE && rule->cfa_register == standard->cfa_register &&
	       rule->cfa_offset == standard->cfa_offset &&
	       rule->saved_at[0] == standard->saved_at[0] &&
	       rule->saved_at[1] == standard->saved_at[1];
}

/* A signature makes an address too large to be mapped, so the first width that fits is right. */
static uint64_t without_signature(const struct walk *walk, uint64_t return_address)
{
	for (const uint8_t *width = walk->cpu->signed_address_widths; *width; width++) {
		uint64_t addr = return_address & ((1ULL << *width) - 1);
		if (walk->find_entry(walk->context, addr - 1, true))
			return addr;
	}
	return return_address;
}

/*
 * Repeats the kernel's frame pointer walk inside the copy. If that passes through `frame_pointer`,
 * the two walks have joined, and the result is the index of that frame's return address.
 */
static size_t find_in_chain(const struct walk *walk, uint64_t frame_pointer)
{
	uint64_t link = walk->registers.values[walk->cpu->frame_pointer];
	for (size_t i = 0; i < walk->chain_length; i++) {
		if (link == frame_pointer)
			return i;
		uint64_t return_address;
		if (!stack_copy_read(&walk->stack, link + walk->cpu->word_size, &return_address) ||
		    without_signature(walk, return_address) !=
			    without_signature(walk, walk->chain[i]) ||
		    !stack_copy_read(&walk->stack, link, &link))
			break;
	}
	return walk->chain_length;
}

static void add_gap(const struct walk *walk, struct frame_list *frames)
{
	if (walk->add_gap)
		walk->add_gap(walk->context, frames);
}

/* Past the end of the copy, the kernel's chain holds for as long as each frame keeps the pointer.
 */
static enum opa_unwind_status follow_chain(const struct walk *walk,
					   const struct registers *registers,
					   const struct unwind_entry *entry,
					   struct frame_list *frames)
{
	const struct cpu *cpu = walk->cpu;
	if (!(registers->known >> cpu->frame_pointer & 1))
		return OPA_UNWIND_COPY_ENDED;
	for (size_t i = find_in_chain(walk, registers->values[cpu->frame_pointer]);
	     i < walk->chain_length && uses_frame_pointer(cpu, &entry->rule) &&
	     !entry->rule.is_assumed && entry->rule.kind != RULE_OUTERMOST;
	     i++) {
		struct unwind_entry *caller = walk->find_entry(
			walk->context, without_signature(walk, walk->chain[i]) - 1, true);
		if (!caller)
			return OPA_UNWIND_BAD_FRAME;
		if (caller == walk->runtime_entry)
			return OPA_UNWIND_COPY_ENDED;
		/* Without a frame of its own, it has left the pointer to its caller's. */
		if (entry->rule.is_go && entry->rule.cfa_offset == cpu->word_size)
			add_gap(walk, frames);
		array_push(frames, &caller->frame);
		entry = caller;
	}
	return entry->rule.kind == RULE_OUTERMOST ? OPA_UNWIND_WHOLE : OPA_UNWIND_COPY_ENDED;
}

static struct unwind_entry *find_caller(const struct walk *walk, uint64_t pc, bool was_interrupted)
{
	if (was_interrupted)
		return walk->find_entry(walk->context, pc, false);
	pc = without_signature(walk, pc);
	/* The call is the instruction before; after a call that never returns comes another
	 * function. */
	struct unwind_entry *entry = walk->find_entry(walk->context, pc - 1, true);
	/* A signal handler returns to the first instruction of a trampoline that made no call. */
	if (!entry || entry == walk->runtime_entry ||
	    (!entry->rule.is_signal_frame && !entry->rule.is_assumed &&
	     entry->rule.kind != RULE_NONE))
		return entry;
	/* Most tables begin the trampoline a byte early, but not that of a newer 32-bit vdso. */
	struct unwind_entry *trampoline = walk->find_entry(walk->context, pc, false);
	return entry->rule.is_signal_frame || (trampoline && trampoline->rule.is_signal_frame)
		       ? trampoline
		       : entry;
}

/* A blocked thread shows only its stack pointer, from which the code may lead to the other. */
static void recover_cfa_register(const struct walk *walk, struct unwind_entry *entry,
				 struct registers *registers)
{
	const struct unwind_rule *rule = &entry->rule;
	unsigned stack_pointer = walk->cpu->stack_pointer;
	if (rule->kind != RULE_SIMPLE || registers->known >> rule->cfa_register & 1 ||
	    !(registers->known >> stack_pointer & 1) || !walk->find_depth)
		return;
	uint32_t depth = walk->find_depth(walk->context, entry);
	if (!depth)
		return;
	registers->values[rule->cfa_register] =
		registers->values[stack_pointer] + depth - (uint64_t)rule->cfa_offset;
	registers->known |= 1U << rule->cfa_register;
}

struct walker {
	const struct walk *walk;
	struct frame_list *frames;
	struct registers registers;
	struct go_stacks stacks; /* any other program stays on the first */
	bool was_interrupted;
	bool has_assumed;
};

/* A caller that keeps its frame's address in a scratch register knows that its callee spares it. */
static void trust_scratch_register(struct walker *walker, const struct unwind_rule *rule)
{
	const struct walk *walk = walker->walk;
	uint32_t bit = 1U << rule->cfa_register;
	if (rule->kind != RULE_SIMPLE || walker->registers.known & bit ||
	    walk->cpu->saved_mask & bit || rule->cfa_register == walk->cpu->stack_pointer ||
	    !(walk->registers.known & bit))
		return;
	walker->registers.values[rule->cfa_register] = walk->registers.values[rule->cfa_register];
	walker->registers.known |= bit;
}

/*
 * The rule reads a word below the stack pointer, where no copy starts. That word repeats one in the
 * frame, and is the first there which points further up, to a return address.
 */
static enum step_result step_with_red_zone(struct walker *walker, const struct unwind_rule *rule)
{
	const struct walk *walk = walker->walk;
	const struct stack_copy *stack = &walker->stacks.own;
	uint64_t sp = walker->registers.values[walk->cpu->stack_pointer], word, pc;
	if (!unwind_reads_red_zone(walk->cpu, rule))
		return STEP_OUTSIDE_COPY;
	for (uint64_t at = sp;
	     at - sp < LARGEST_SEARCHED_FRAME && stack_copy_read(stack, at, &word);
	     at += stack->word_size) {
		if (word <= at || word - sp > LARGEST_SEARCHED_FRAME ||
		    !stack_copy_read(stack, word, &pc) ||
		    !walk->find_entry(walk->context, pc - 1, true))
			continue;
		walker->has_assumed = true;
		return unwind_step_with_red_zone(walk->cpu, rule, stack, word, &walker->registers);
	}
	return STEP_IMPOSSIBLE;
}

static enum step_result step(struct walker *walker, struct unwind_entry *entry)
{
	const struct walk *walk = walker->walk;
	const struct unwind_rule *rule = &entry->rule;
	if (rule->is_go) {
		enum go_outcome outcome =
			go_step(&walker->stacks, rule, walker->was_interrupted, &walker->registers);
		if (outcome == GO_SKIPPED_C)
			add_gap(walk, walker->frames);
		return outcome == GO_LEFT_COPY ? STEP_OUTSIDE_COPY
		       : outcome == GO_LOST    ? STEP_IMPOSSIBLE
					       : STEP_DONE;
	}
	trust_scratch_register(walker, rule);
	recover_cfa_register(walk, entry, &walker->registers);
	enum step_result result =
		unwind_step(walk->cpu, rule, &walker->stacks.own, &walker->registers);
	if (result == STEP_OUTSIDE_COPY && walker->was_interrupted)
		result = step_with_red_zone(walker, rule);
	if (result == STEP_DONE && rule->is_signal_frame)
		go_follow_stack_pointer(&walker->stacks,
					walker->registers.values[walk->cpu->stack_pointer]);
	return result;
}

static bool is_outermost(const struct walker *walker, const struct unwind_rule *rule)
{
	const struct walk *walk = walker->walk;
	/* A goroutine that has been put aside leaves the scheduler to run beneath morestack. */
	return rule->kind == RULE_OUTERMOST ||
	       (rule->follows_clone && walker->registers.known & 1 &&
		!walker->registers.values[0]) ||
	       (rule->kind == RULE_GO_GROW && walk->other_stack.word_size &&
		!walk->other_stack.addr);
}

static enum opa_unwind_status walk_from(struct walker *walker, struct unwind_entry *entry)
{
	const struct walk *walk = walker->walk;
	struct frame_list *frames = walker->frames;
	struct registers *registers = &walker->registers;
	const uint64_t *stack_pointer = &registers->values[walk->cpu->stack_pointer];
	for (size_t steps = 0;; steps++) {
		if (entry == walk->runtime_entry) {
			enum opa_unwind_status cut;
			if (!walk->walk_runtime(walk->context, walker->was_interrupted, registers,
						frames, &cut))
				return cut;
			walker->was_interrupted = false;
			entry = find_caller(walk, registers->pc, false);
			if (!entry || entry == walk->runtime_entry)
				return OPA_UNWIND_BAD_FRAME;
		}
		const struct unwind_rule *rule = &entry->rule;
		bool has_stack_pointer = registers->known >> walk->cpu->stack_pointer & 1;
		if (walk->sps_ret && has_stack_pointer)
			*array_slot(walk->sps_ret, frames->count) = *stack_pointer;
		if (rule->kind != RULE_GO_RESUME || !steps)
			array_push(frames, &entry->frame);
		if (is_outermost(walker, rule)) {
			if (walk->top_ret && has_stack_pointer)
				*walk->top_ret = *stack_pointer;
			return OPA_UNWIND_WHOLE;
		}
		if (frames->count >= OPA_MAX_DEPTH || steps >= OPA_MAX_DEPTH)
			return OPA_UNWIND_TOO_DEEP;
		uint64_t inner_stack_pointer = *stack_pointer;
		enum step_result result = step(walker, entry);
		/* With a link register, no rule tells whether a prologue has set the frame pointer
		 * yet. */
		if (result == STEP_OUTSIDE_COPY && walker->was_interrupted &&
		    walk->cpu->has_link_register)
			return OPA_UNWIND_COPY_ENDED;
		if (result == STEP_OUTSIDE_COPY && !rule->is_assumed)
			return follow_chain(walk, registers, entry, frames);
		if (result != STEP_DONE)
			return OPA_UNWIND_NO_RULE;
		/* Runtimes that make their own stacks end them with a null return address. */
		if (!registers->pc && !rule->is_assumed && !rule->is_signal_frame)
			return OPA_UNWIND_WHOLE;
		/* Only a rule that is not simple can switch stacks. It can also keep the stack
		 * pointer (vfork), as can a leaf that returns through a link register. */
		bool has_advanced = rule->kind != RULE_SIMPLE ||
				    *stack_pointer > inner_stack_pointer ||
				    (!rule->saved_at[0] && *stack_pointer == inner_stack_pointer);
		struct unwind_entry *caller =
			has_advanced ? find_caller(walk, registers->pc, rule->is_signal_frame)
				     : NULL;
		if (!caller || (caller == entry && *stack_pointer == inner_stack_pointer))
			return rule->is_assumed ? OPA_UNWIND_NO_RULE : OPA_UNWIND_BAD_FRAME;
		walker->has_assumed |= rule->is_assumed;
		walker->was_interrupted = rule->is_signal_frame;
		entry = caller;
	}
}

enum opa_unwind_status unwind(const struct walk *walk, struct frame_list *frames)
{
	struct unwind_entry *leaf = walk->find_entry(walk->context, walk->registers.pc, false);
	if (!leaf)
		return OPA_UNWIND_BAD_FRAME;
	struct walker walker = {
		.walk = walk,
		.frames = frames,
		.registers = walk->registers,
		.stacks = {walk->stack, walk->other_stack, walk->other_pc, walk->other_stack.addr},
		.was_interrupted = true};
	enum opa_unwind_status unwind_status = walk_from(&walker, leaf);
	return unwind_status == OPA_UNWIND_WHOLE && walker.has_assumed ? OPA_UNWIND_UNPROVEN
								       : unwind_status;
}
