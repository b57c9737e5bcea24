/* Reading x86-64 code. The bytes are as objdump reads them. */
#include "format/base/memory.h"
#include "format/elf/binary.h"
#include "format/elf/x86_decode.h"
#include "format/elf/x86_depth.h"
#include "tests/unit/support.h"

#define CODE(bytes) bytes, sizeof(bytes) - 1
#define NOT_KNOWN INT64_MAX

static void instructions_have_their_length_and_effect(void **state)
{
	(void)state;
	static const struct {
		const char *bytes;
		size_t size;
		enum x86_flow flow;
		int64_t sp_change;
	} cases[] = {
		{CODE("\x41\x5a"), X86_GOES_ON, 8},                        /* pop r10 */
		{CODE("\x6a\x00"), X86_GOES_ON, -8},                       /* push 0 */
		{CODE("\x48\x83\xc4\x10"), X86_GOES_ON, 16},               /* add rsp, 16 */
		{CODE("\x48\x81\xec\x00\x01\x00\x00"), X86_GOES_ON, -256}, /* sub rsp, 256 */
		{CODE("\x48\x8d\x64\x24\xf8"), X86_GOES_ON, -8},           /* lea rsp, [rsp-8] */
		{CODE("\x49\x83\xc4\x10"), X86_GOES_ON, 0},                /* add r12, 16 */
		{CODE("\x49\xba\x01\x02\x03\x04\x05\x06\x07\x08"), X86_GOES_ON, 0}, /* movabs r10 */
		{CODE("\xc5\xfa\x6f\x44\x24\x10"), X86_GOES_ON, 0},     /* vmovdqu xmm0, [rsp+16] */
		{CODE("\x62\xf1\xfe\x48\x6f\x04\x24"), X86_GOES_ON, 0}, /* vmovdqu64 zmm0, [rsp] */
		{CODE("\x66\xf7\x00\x01\x00"), X86_GOES_ON, 0},         /* test word [rax], 1 */
		{CODE("\x41\xff\xd2"), X86_CALLS, 0},                   /* call r10 */
		{CODE("\x48\x89\xec"), X86_GOES_ON, NOT_KNOWN},         /* mov rsp, rbp */
		{CODE("\x48\x83\xe4\xf0"), X86_GOES_ON, NOT_KNOWN},     /* and rsp, -16 */
		{CODE("\x48\x29\xc4"), X86_GOES_ON, NOT_KNOWN},         /* sub rsp, rax */
		{CODE("\x0f\x85\x00\x01\x00\x00"), X86_BRANCHES, 0},    /* jne */
		{CODE("\xff\xe1"), X86_JUMPS_ANYWHERE, 0},              /* jmp rcx */
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct cursor whole = cursor_over(cases[i].bytes, cases[i].size);
		struct cursor cut = cursor_over(cases[i].bytes, cases[i].size - 1);
		struct x86_instruction found = x86_decode(&whole);
		int64_t change;
		assert_int_equal(found.flow, cases[i].flow);
		assert_int_equal(x86_moves_sp_by(&found.change, &change) ? change : NOT_KNOWN,
				 cases[i].sp_change);
		assert_true(!whole.left && !whole.overrun);
		assert_int_equal(x86_decode(&cut).flow, X86_UNKNOWN);
	}
}

#define FRAME "\x55\x48\x89\xe5" /* push rbp; mov rbp, rsp */
#define CALL "\xe8\x00\x00\x00\x00"

static uint32_t depth_at_end(const char *code, size_t size)
{
	return x86_frame_depth((const uint8_t *)code, size, size - 1);
}

static void a_frame_of_varying_size_proves_nothing(void **state)
{
	(void)state;
	/* je over sub rsp, 32 */
	assert_int_equal(depth_at_end(CODE(FRAME "\x74\x04\x48\x83\xec\x20" CALL)), 0);
	/* je over sub rsp, rax and a call */
	assert_int_equal(depth_at_end(CODE(FRAME "\x74\x08\x48\x29\xc4" CALL CALL)), 0);
	/* lea r11, [rsp-0x4000]; sub rsp, 0x1000; cmp rsp, r11; jne back */
	assert_int_equal(
		depth_at_end(CODE(FRAME "\x4c\x8d\x9c\x24\x00\xc0\xff\xff"
					"\x48\x81\xec\x00\x10\x00\x00\x4c\x39\xdc\x75\xf4" CALL)),
		16 + 0x4000);
}

/* Where the compiler's own rule is relative to rsp, it gives the answer. */
static void depths_agree_with_the_rules_of_real_code(void **state)
{
	(void)state;
	struct elf_file *file = NULL;
	struct notes notes = {0};
	const struct elf_search search = {.notes = &notes};
	assert_no_error(elf_file_open("/proc/self/exe", &file));
	struct binary *binary = binary_create(file, "/proc/self/exe", &search);
	const struct code_range range = file->layout.ranges[0];
	size_t tried = 0, proven = 0;
	uint64_t seed = 1;
	for (int i = 0; binary->cpu == &cpu_x86_64 && i < 3000; i++) {
		uint64_t addr = range.elf_addr + random_below(&seed, range.size);
		struct unwind_rule rule = binary_find_rule(binary, addr, true);
		struct elf_function function;
		if (rule.kind != RULE_SIMPLE || rule.cfa_register != cpu_x86_64.stack_pointer ||
		    !binary_find_function(binary, addr, &function) || strchr(function.name, '@'))
			continue;
		uint32_t depth = binary_frame_depth(binary, addr);
		tried++;
		proven += depth == (uint32_t)rule.cfa_offset;
		uint8_t first = 0;
		elf_file_read_code(file, addr, &first, 1);
		/* Only calls matter, and padding has the rule of whatever came before. */
		assert_true(!depth || depth == (uint32_t)rule.cfa_offset || first != 0xe8);
	}
	assert_true(proven >= tried * 8 / 10);
	bool is_x86 = binary->cpu == &cpu_x86_64;
	binary_destroy(binary);
	notes_deinit(&notes);
	if (!is_x86)
		skip();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(instructions_have_their_length_and_effect),
		cmocka_unit_test(a_frame_of_varying_size_proves_nothing),
		cmocka_unit_test(depths_agree_with_the_rules_of_real_code),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
