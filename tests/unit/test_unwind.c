/* The walk, on invented code and stacks. */
#include "record/unwind.h"
#include "tests/unit/support.h"

/* Each "function" is 0x100 bytes of code with one rule. */
enum {
	FRAMELESS = 0x100,
	FRAMED = 0x200,
	ENTRY = 0x300,
	NO_RULE = 0x400,
	ASSUMED = 0x500,
	CODE_END = 0x600
};
enum {
	STACK = 0x10000,
	RBP = 6,
	RSP = 7
};

static struct site *find_site(void *context, uint64_t addr, bool is_return_address)
{
	(void)is_return_address;
	if (addr < FRAMELESS || addr >= CODE_END)
		return NULL;
	struct site *site = (struct site *)context + addr;
	uint64_t function = addr & ~0xffU;
	site->frame.offset = addr;
	site->rule = function == FRAMELESS ? cpu_x86_64.frame_size_rule(8)
					   : cpu_x86_64.frame_pointer_rule;
	site->rule.is_assumed = function == ASSUMED;
	if (function == ENTRY || function == NO_RULE)
		site->rule.kind = function == ENTRY ? RULE_OUTERMOST : RULE_NONE;
	return site;
}

struct words {
	const uint64_t *items;
	size_t count;
};

#define WORDS(...)                                       \
	((struct words){(const uint64_t[]){__VA_ARGS__}, \
			sizeof((const uint64_t[]){__VA_ARGS__}) / 8})
#define NO_CHAIN ((struct words){0})

/* The leaf's address is the first of `expected`. */
static void assert_walk(uint64_t rbp, struct words stack, struct words chain, struct words expected,
			enum opa_ending ending)
{
	AUTO_FREE struct site *sites = mem_zeroed(CODE_END, sizeof(*sites));
	const struct walk walk = {
		.cpu = &cpu_x86_64,
		.registers = {.values = {[RBP] = rbp, [RSP] = STACK},
			      .known = UINT32_MAX,
			      .pc = expected.items[0]},
		.stack = {STACK, (const uint8_t *)stack.items, stack.count * 8, 8},
		.chain = chain.items,
		.chain_length = chain.count,
		.find_site = find_site,
		.context = sites,
	};
	struct frame_list frames = {0};
	assert_int_equal(unwind(&walk, &frames), ending);
	assert_int_equal(frames.count, expected.count);
	for (size_t i = 0; i < frames.count && i < expected.count; i++)
		assert_int_equal(frames.items[i]->offset, expected.items[i]);
	array_deinit(&frames);
}

static void callers_are_looked_up_before_their_return_address(void **state)
{
	(void)state;
	/* The call is FRAMED's last instruction, so it returns to the first byte of ENTRY. */
	assert_walk(STACK + 16, WORDS(0, ENTRY, 0, ENTRY + 5), NO_CHAIN,
		    WORDS(FRAMELESS, ENTRY - 1, ENTRY + 4), OPA_ENDING_WHOLE);
}

static void each_way_of_stopping_has_its_mark(void **state)
{
	(void)state;
	assert_walk(0, WORDS(0, FRAMELESS + 5, 0), NO_CHAIN, WORDS(FRAMELESS, FRAMELESS + 4),
		    OPA_ENDING_COPY_ENDED);
	assert_walk(0, WORDS(0, NO_RULE + 5, 0, ENTRY + 5), NO_CHAIN, WORDS(FRAMELESS, NO_RULE + 4),
		    OPA_ENDING_NO_RULE);
	assert_walk(0, WORDS(0, 0xdead00), NO_CHAIN, WORDS(FRAMELESS), OPA_ENDING_BAD_FRAME);
	/* A frame pointer that points to itself. */
	assert_walk(STACK, WORDS(STACK, FRAMED + 5), NO_CHAIN, WORDS(FRAMED, FRAMED + 4),
		    OPA_ENDING_BAD_FRAME);
}

static void trusting_a_frame_pointer_is_marked(void **state)
{
	(void)state;
	assert_walk(STACK, WORDS(0, ENTRY + 5), NO_CHAIN, WORDS(ASSUMED, ENTRY + 4),
		    OPA_ENDING_UNPROVEN);
	assert_walk(STACK, WORDS(0, 0), NO_CHAIN, WORDS(ASSUMED), OPA_ENDING_NO_RULE);
}

static void the_kernels_chain_carries_on_where_it_joins(void **state)
{
	(void)state;
	const struct words stack = WORDS(STACK + 0x90000, FRAMED + 5);
	assert_walk(STACK, stack, WORDS(FRAMED + 5, FRAMED + 9, ENTRY + 5),
		    WORDS(FRAMED, FRAMED + 4, FRAMED + 8, ENTRY + 4), OPA_ENDING_WHOLE);
	/* Beyond a function that keeps no frame pointer, the chain would skip its caller. */
	assert_walk(STACK, stack, WORDS(FRAMED + 5, FRAMELESS + 9, ENTRY + 5),
		    WORDS(FRAMED, FRAMED + 4, FRAMELESS + 8), OPA_ENDING_COPY_ENDED);
	/* It disagrees with the copy. */
	assert_walk(STACK, stack, WORDS(FRAMED + 7, FRAMED + 9, ENTRY + 5),
		    WORDS(FRAMED, FRAMED + 4), OPA_ENDING_COPY_ENDED);
}

static void code_without_tables_is_read_for_its_prologue(void **state)
{
	(void)state;
	struct bare_code code = {.in_function = true, .start = {0x55, 0x48, 0x89, 0xe5}};
	assert_int_equal(cpu_x86_64.bare_code_rule(&code).cfa_offset, 8);
	code.distance = 1;
	assert_int_equal(cpu_x86_64.bare_code_rule(&code).cfa_register, RSP);
	assert_int_equal(cpu_x86_64.bare_code_rule(&code).cfa_offset, 16);
	code.distance = 9;
	assert_int_equal(cpu_x86_64.bare_code_rule(&code).cfa_register, RBP);
	assert_false(cpu_x86_64.bare_code_rule(&code).is_assumed);
	code.start[0] = 0x90;
	assert_int_equal(cpu_x86_64.bare_code_rule(&code).kind, RULE_NONE);
}

static void a_lazy_plt_stub_counts_its_pushes(void **state)
{
	(void)state;
	static const uint8_t stub[] = {0xff, 0x25, 0x10, 0,    0, 0, 0x68, 0,
				       0,    0,    0,    0xe9, 0, 0, 0,    0};
	static const uint8_t first[] = {0xff, 0x35, 0, 0, 0,    0,    0xff, 0x25,
					0,    0,    0, 0, 0x0f, 0x1f, 0x40, 0};
	/* The offsets that GNU ld's own table gives for these. */
	assert_int_equal(cpu_x86_64.plt_rule(stub, 16, 6).cfa_offset, 8);
	assert_int_equal(cpu_x86_64.plt_rule(stub, 16, 11).cfa_offset, 16);
	assert_int_equal(cpu_x86_64.plt_rule(first, 16, 0).cfa_offset, 16);
	assert_int_equal(cpu_x86_64.plt_rule(first, 16, 6).cfa_offset, 24);
	assert_int_equal(cpu_x86_64.plt_slot(stub, 16, 0x1000), 0x1016);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(callers_are_looked_up_before_their_return_address),
		cmocka_unit_test(each_way_of_stopping_has_its_mark),
		cmocka_unit_test(trusting_a_frame_pointer_is_marked),
		cmocka_unit_test(the_kernels_chain_carries_on_where_it_joins),
		cmocka_unit_test(code_without_tables_is_read_for_its_prologue),
		cmocka_unit_test(a_lazy_plt_stub_counts_its_pushes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
