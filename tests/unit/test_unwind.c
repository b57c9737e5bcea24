/* The walk, on invented code and stacks. */
#include <endian.h>

#include "record/unwind/unwind.h"
#include "tests/unit/support.h"

/* Each "function" is 0x100 bytes of code with one rule. */
enum {
	FRAMELESS = 0x100,
	FRAMED = 0x200,
	ENTRY = 0x300,
	NO_RULE = 0x400,
	ASSUMED = 0x500,
	TRAMPOLINE = 0x600,
	CODE_END = 0x700
};
enum {
	MAX_SITES = 0x1000,
	STACK = 0x10000,
	RBP = 6,
	RSP = 7
};

static struct unwind_entry *find_entry(void *context, uint64_t addr, bool is_return_address)
{
	(void)is_return_address;
	if (addr < FRAMELESS || addr >= CODE_END)
		return NULL;
	struct unwind_entry *entry = (struct unwind_entry *)context + addr;
	uint64_t function = addr & ~0xffU;
	entry->frame.offset = addr;
	entry->rule = function == FRAMELESS ? cpu_x86_64.frame_size_rule(&cpu_x86_64, 8)
					    : cpu_x86_64.frame_pointer_rule;
	entry->rule.is_assumed = function == ASSUMED;
	entry->rule.is_signal_frame = function == TRAMPOLINE;
	if (function == ENTRY || function == NO_RULE)
		entry->rule.kind = function == ENTRY ? RULE_OUTERMOST : RULE_NONE;
	return entry;
}

struct words {
	const uint64_t *items;
	size_t count;
};

#define WORDS(...)                                       \
	((struct words){(const uint64_t[]){__VA_ARGS__}, \
			sizeof((const uint64_t[]){__VA_ARGS__}) / 8})
#define NO_CHAIN ((struct words){0})

static void assert_walk_gives(struct walk walk, struct words stack, struct words chain,
			      struct words expected, enum opa_unwind_status unwind_status)
{
	AUTO_FREE struct unwind_entry *entries = mem_zeroed(MAX_SITES, sizeof(*entries));
	walk.context = entries;
	walk.stack = (struct stack_copy){STACK, (const uint8_t *)stack.items, stack.count * 8, 8};
	walk.chain = chain.items;
	walk.chain_length = chain.count;
	struct frame_list frames = {0};
	assert_int_equal(unwind(&walk, &frames), unwind_status);
	assert_int_equal(frames.count, expected.count);
	for (size_t i = 0; i < frames.count && i < expected.count; i++)
		assert_int_equal(frames.items[i]->offset, expected.items[i]);
	array_deinit(&frames);
}

/* The leaf's address is the first of `expected`. */
static void assert_walk(uint64_t rbp, struct words stack, struct words chain, struct words expected,
			enum opa_unwind_status unwind_status)
{
	const struct walk walk = {
		.cpu = &cpu_x86_64,
		.registers = {.values = {[RBP] = rbp, [RSP] = STACK},
			      .known = UINT32_MAX,
			      .pc = expected.items[0]},
		.find_entry = find_entry,
	};
	assert_walk_gives(walk, stack, chain, expected, unwind_status);
}

static void callers_are_looked_up_before_their_return_address(void **state)
{
	(void)state;
	/* The call is FRAMED's last instruction, so it returns to the first byte of ENTRY. */
	assert_walk(STACK + 16, WORDS(0, ENTRY, 0, ENTRY + 5), NO_CHAIN,
		    WORDS(FRAMELESS, ENTRY - 1, ENTRY + 4), OPA_UNWIND_WHOLE);
}

static void a_trampoline_needs_no_rule_for_the_byte_before_it(void **state)
{
	(void)state;
	assert_walk(STACK + 16, WORDS(0, TRAMPOLINE, 0, ENTRY + 5), NO_CHAIN,
		    WORDS(FRAMELESS, TRAMPOLINE, ENTRY + 5), OPA_UNWIND_WHOLE);
}

static void each_way_of_stopping_has_its_mark(void **state)
{
	(void)state;
	assert_walk(0, WORDS(0, FRAMELESS + 5, 0), NO_CHAIN, WORDS(FRAMELESS, FRAMELESS + 4),
		    OPA_UNWIND_COPY_ENDED);
	assert_walk(0, WORDS(0, NO_RULE + 5, 0, ENTRY + 5), NO_CHAIN, WORDS(FRAMELESS, NO_RULE + 4),
		    OPA_UNWIND_NO_RULE);
	assert_walk(0, WORDS(0, 0xdead00), NO_CHAIN, WORDS(FRAMELESS), OPA_UNWIND_BAD_FRAME);
	/* A frame pointer that points to itself. */
	assert_walk(STACK, WORDS(STACK, FRAMED + 5), NO_CHAIN, WORDS(FRAMED, FRAMED + 4),
		    OPA_UNWIND_BAD_FRAME);
}

static void trusting_a_frame_pointer_is_marked(void **state)
{
	(void)state;
	assert_walk(STACK, WORDS(0, ENTRY + 5), NO_CHAIN, WORDS(ASSUMED, ENTRY + 4),
		    OPA_UNWIND_UNPROVEN);
	assert_walk(STACK, WORDS(0, 0), NO_CHAIN, WORDS(ASSUMED), OPA_UNWIND_NO_RULE);
}

static void the_kernels_chain_carries_on_where_it_joins(void **state)
{
	(void)state;
	const struct words stack = WORDS(STACK + 0x90000, FRAMED + 5);
	assert_walk(STACK, stack, WORDS(FRAMED + 5, FRAMED + 9, ENTRY + 5),
		    WORDS(FRAMED, FRAMED + 4, FRAMED + 8, ENTRY + 4), OPA_UNWIND_WHOLE);
	/* Beyond a function that keeps no frame pointer, the chain would skip its caller. */
	assert_walk(STACK, stack, WORDS(FRAMED + 5, FRAMELESS + 9, ENTRY + 5),
		    WORDS(FRAMED, FRAMED + 4, FRAMELESS + 8), OPA_UNWIND_COPY_ENDED);
	/* It disagrees with the copy. */
	assert_walk(STACK, stack, WORDS(FRAMED + 7, FRAMED + 9, ENTRY + 5),
		    WORDS(FRAMED, FRAMED + 4), OPA_UNWIND_COPY_ENDED);
}

static void code_without_tables_is_read_for_its_prologue(void **state)
{
	(void)state;
	struct bare_code code = {.in_function = true, .start = {0x55, 0x48, 0x89, 0xe5}};
	code.around = code.start;
	assert_int_equal(cpu_x86_64.bare_code_rule(&cpu_x86_64, &code).cfa_offset, 8);
	code.distance = 1;
	assert_int_equal(cpu_x86_64.bare_code_rule(&cpu_x86_64, &code).cfa_register, RSP);
	assert_int_equal(cpu_x86_64.bare_code_rule(&cpu_x86_64, &code).cfa_offset, 16);
	code.distance = 9;
	assert_int_equal(cpu_x86_64.bare_code_rule(&cpu_x86_64, &code).cfa_register, RBP);
	assert_false(cpu_x86_64.bare_code_rule(&cpu_x86_64, &code).is_assumed);
	code.start[0] = 0x90;
	assert_int_equal(cpu_x86_64.bare_code_rule(&cpu_x86_64, &code).kind, RULE_NONE);
}

static void a_lazy_plt_stub_counts_its_pushes(void **state)
{
	(void)state;
	const struct cpu *cpu = &cpu_x86_64;
	const struct plt_stub stub = {0x1000, 0, 16, {0xff, 0x25, 0x10, [6] = 0x68, [11] = 0xe9}};
	const struct plt_stub first = {0, 0, 16, {0xff, 0x35, [6] = 0xff, 0x25}};
	/* The offsets that GNU ld's own table gives for these. */
	assert_int_equal(cpu->plt_rule(cpu, &stub, 6).cfa_offset, 8);
	assert_int_equal(cpu->plt_rule(cpu, &stub, 11).cfa_offset, 16);
	assert_int_equal(cpu->plt_rule(cpu, &first, 0).cfa_offset, 16);
	assert_int_equal(cpu->plt_rule(cpu, &first, 6).cfa_offset, 24);
	assert_int_equal(cpu->plt_slot(cpu, &stub), 0x1016);
}

static void a_32_bit_stub_has_an_absolute_slot_or_one_from_the_got(void **state)
{
	(void)state;
	const struct cpu *cpu = &cpu_i386;
	struct plt_stub stub = {0x1000, 0x4000, 16, {0xff, 0x25, 0x10, [6] = 0x68, [11] = 0xe9}};
	assert_int_equal(cpu->plt_slot(cpu, &stub), 0x10);
	assert_int_equal(cpu->plt_rule(cpu, &stub, 11).cfa_offset, 8);
	memcpy(stub.code + 1, (const uint8_t[]){0xa3, 0xf8, 0xff, 0xff, 0xff}, 5);
	assert_int_equal(cpu->plt_slot(cpu, &stub), 0x3ff8);
}

/* aarch64: each function is 0x100 bytes here too, and has the rule that its code gives. */
#define PACIASP 0xd503233f
#define AUTIASP 0xd50323bf
#define PUSH_RECORD_32 0xa9be7bfd /* stp x29, x30, [sp, #-32]! */
#define POP_RECORD_32 0xa8c27bfd  /* ldp x29, x30, [sp], #32 */
#define MOV_FP_SP 0x910003fd
#define MOV_SP_FP 0x910003bf
#define SUB_SP_X0 0xcb2063ff
#define CALL 0x94000100
#define RET 0xd65f03c0
#define NOP 0xd503201f
#define LOOP_FOR_EVER 0x14000000
#define SKIP_ONE_IF_ZERO 0xb4000040 /* cbz x0, .+8 */
#define SIGNATURE (0x5bULL << 48)

enum {
	ARM_LEAF = 0x100,
	ARM_FRAMED = 0x200,
	ARM_ALLOCA = 0x400,
	ARM_ENDLESS = 0x500,
	ARM_TRAMPOLINE = 0x600,
	ARM_CODE_END = 0x700,
	IN_FRAMED = ARM_FRAMED + 16,
	FP = 29,
	LR,
	CONTEXT_X0 = 39 /* in words from the stack pointer */
};

/* clang-format off */
static const uint32_t arm_code[ARM_CODE_END / 4] = {
	[ARM_LEAF / 4] = SKIP_ONE_IF_ZERO, LOOP_FOR_EVER, RET,
	[ARM_FRAMED / 4] = PACIASP, PUSH_RECORD_32, MOV_FP_SP, CALL, POP_RECORD_32, AUTIASP, RET,
	[ARM_ALLOCA / 4] = PUSH_RECORD_32, MOV_FP_SP, SUB_SP_X0, CALL, MOV_SP_FP, POP_RECORD_32, RET,
	[ARM_ENDLESS / 4] = CALL, LOOP_FOR_EVER,
	[ARM_TRAMPOLINE / 4] = 0xd2801168, 0xd4000001,
};
/* clang-format on */

static struct unwind_entry *find_arm_site(void *context, uint64_t addr, bool is_return_address)
{
	if (addr < ARM_LEAF || addr >= ARM_CODE_END)
		return NULL;
	uint32_t bytes[COUNT_OF(arm_code)];
	for (size_t i = 0; i < COUNT_OF(bytes); i++)
		bytes[i] = htole32(arm_code[i]);
	const struct bare_code code = {.is_return_address = is_return_address,
				       .around = (const uint8_t *)bytes,
				       .around_size = sizeof(bytes),
				       .at = addr};
	struct unwind_entry *entry = (struct unwind_entry *)context + addr;
	entry->frame.offset = addr;
	entry->rule = cpu_aarch64.bare_code_rule(&cpu_aarch64, &code);
	if ((addr & ~0xffU) == ENTRY)
		entry->rule.kind = RULE_OUTERMOST;
	/* As a table might have it that is silent on the return address. */
	if ((addr & ~0xffU) == ARM_LEAF && is_return_address)
		entry->rule = cpu_aarch64.frame_size_rule(&cpu_aarch64, 0);
	return entry;
}

static void assert_arm_walk(uint64_t fp, uint64_t lr, struct words stack, struct words chain,
			    struct words expected, enum opa_unwind_status unwind_status)
{
	const uint64_t sampled[] = {[FP] = fp, lr, STACK, expected.items[0]};
	const struct perf_sample sample = {.register_abi = PERF_SAMPLE_REGS_ABI_64,
					   .registers = sampled};
	struct walk walk = {.find_entry = find_arm_site};
	walk.cpu = sampled_cpu_of("aarch64")->load_registers(&sample, &walk.registers);
	assert_walk_gives(walk, stack, chain, expected, unwind_status);
}

static void a_leaf_returns_through_the_link_register(void **state)
{
	(void)state;
	assert_arm_walk(STACK, IN_FRAMED, WORDS(0, ENTRY + 8, 0, 0), NO_CHAIN,
			WORDS(ARM_LEAF, IN_FRAMED - 1, ENTRY + 7), OPA_UNWIND_WHOLE);
	assert_arm_walk(STACK, IN_FRAMED, WORDS(0, ENTRY + 8, 0, 0), NO_CHAIN, WORDS(ARM_LEAF + 4),
			OPA_UNWIND_NO_RULE);
}

static void a_caller_never_does(void **state)
{
	(void)state;
	assert_arm_walk(0, ENTRY + 8, WORDS(0, ARM_LEAF + 8, 0, 0), NO_CHAIN,
			WORDS(IN_FRAMED, ARM_LEAF + 7), OPA_UNWIND_NO_RULE);
}

static void every_instruction_of_a_signing_function_finds_its_caller(void **state)
{
	(void)state;
	const uint64_t signed_address = SIGNATURE | (ENTRY + 8);
	for (uint64_t i = 0; i < 7; i++) {
		bool is_saved = i >= 2 && i <= 4;
		assert_arm_walk(0, is_saved ? 0xdead00 : signed_address,
				WORDS(0, is_saved ? signed_address : 0xdead00), NO_CHAIN,
				WORDS(ARM_FRAMED + 4 * i, ENTRY + 7), OPA_UNWIND_WHOLE);
	}
	/* With 39 bits of address space, the signature starts lower. */
	assert_arm_walk(0, signed_address | 0x1ffULL << 39, WORDS(0), NO_CHAIN,
			WORDS(ARM_FRAMED + 4, ENTRY + 7), OPA_UNWIND_WHOLE);
}

static void a_frame_of_varying_size_is_found_by_its_pointer(void **state)
{
	(void)state;
	assert_arm_walk(STACK + 16, 0, WORDS(0, 0, 0, IN_FRAMED, 0, 0, 0, ENTRY + 8), NO_CHAIN,
			WORDS(ARM_ALLOCA + 12, IN_FRAMED - 1, ENTRY + 7), OPA_UNWIND_WHOLE);
}

static void after_an_assumed_frame_record_the_stack_pointer_is_not_used(void **state)
{
	(void)state;
	assert_arm_walk(STACK, ARM_ENDLESS + 4,
			WORDS(STACK + 32, IN_FRAMED, 0, 0xdead00, 0, ENTRY + 8), NO_CHAIN,
			WORDS(ARM_LEAF, ARM_ENDLESS + 3, IN_FRAMED - 1, ENTRY + 7),
			OPA_UNWIND_UNPROVEN);
}

static void a_signal_frame_restores_the_link_register(void **state)
{
	(void)state;
	const uint64_t stack[] = {[CONTEXT_X0 + LR] = ENTRY + 8, STACK + 0x1000, ARM_LEAF};
	assert_arm_walk(0, ARM_TRAMPOLINE, (struct words){stack, COUNT_OF(stack)}, NO_CHAIN,
			WORDS(ARM_LEAF + 8, ARM_TRAMPOLINE, ARM_LEAF, ENTRY + 7), OPA_UNWIND_WHOLE);
}

static void signed_frame_records_join_the_kernels_chain(void **state)
{
	(void)state;
	assert_arm_walk(STACK, 0, WORDS(STACK + 32, SIGNATURE | IN_FRAMED),
			WORDS(IN_FRAMED, ENTRY + 8), WORDS(IN_FRAMED, IN_FRAMED - 1, ENTRY + 7),
			OPA_UNWIND_WHOLE);
	/* The frame pointer is still the caller's, so the chain lacks the caller. */
	assert_arm_walk(STACK + 32, 0, WORDS(0), WORDS(ENTRY + 8), WORDS(ARM_FRAMED + 8),
			OPA_UNWIND_COPY_ENDED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(callers_are_looked_up_before_their_return_address),
		cmocka_unit_test(a_trampoline_needs_no_rule_for_the_byte_before_it),
		cmocka_unit_test(each_way_of_stopping_has_its_mark),
		cmocka_unit_test(trusting_a_frame_pointer_is_marked),
		cmocka_unit_test(the_kernels_chain_carries_on_where_it_joins),
		cmocka_unit_test(code_without_tables_is_read_for_its_prologue),
		cmocka_unit_test(a_lazy_plt_stub_counts_its_pushes),
		cmocka_unit_test(a_32_bit_stub_has_an_absolute_slot_or_one_from_the_got),
		cmocka_unit_test(a_leaf_returns_through_the_link_register),
		cmocka_unit_test(a_caller_never_does),
		cmocka_unit_test(every_instruction_of_a_signing_function_finds_its_caller),
		cmocka_unit_test(a_frame_of_varying_size_is_found_by_its_pointer),
		cmocka_unit_test(after_an_assumed_frame_record_the_stack_pointer_is_not_used),
		cmocka_unit_test(a_signal_frame_restores_the_link_register),
		cmocka_unit_test(signed_frame_records_join_the_kernels_chain),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
