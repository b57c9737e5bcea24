/*
 * Our boiled-down rules against libdw's own unwinder, over real libraries. Both take one step from
 * the same invented registers and stack, and must agree on the caller's registers.
 */
#include <dlfcn.h>
#include <elfutils/libdwfl.h>
#include <link.h>

#include "format/elf/binary.h"
#include "format/elf/cfi.h"
#include "format/elf/fde_ranges.h"
#include "record/unwind/unwind_step.h"
#include "tests/unit/support.h"

enum {
	STACK_WORDS = 1 << 18,
	RSP = 7,
	RIP = 16,
	REGISTERS = 17,
	PER_LIBRARY = 20000
};

#define STACK_ADDR 0x7000000000U

struct subject {
	struct registers registers;
	struct stack_copy stack;
};

static pid_t next_thread(Dwfl *dwfl, void *subject, void **thread_ret)
{
	(void)dwfl;
	bool is_first = !*thread_ret;
	*thread_ret = subject;
	return is_first;
}

static bool read_memory(Dwfl *dwfl, Dwarf_Addr addr, Dwarf_Word *ret, void *subject)
{
	(void)dwfl;
	return stack_copy_read(&((struct subject *)subject)->stack, addr, ret);
}

static bool set_registers(Dwfl_Thread *thread, void *subject)
{
	return dwfl_thread_state_registers(thread, 0, REGISTERS,
					   ((struct subject *)subject)->registers.values);
}

struct observed {
	size_t frames;
	Dwarf_Addr caller_pc;
	bool was_interrupted;
	uint64_t values[REGISTERS];
	uint32_t known;
};

static int observe(Dwfl_Frame *frame, void *context)
{
	struct observed *observed = context;
	if (!observed->frames++)
		return DWARF_CB_OK;
	dwfl_frame_pc(frame, &observed->caller_pc, &observed->was_interrupted);
	for (unsigned i = 0; i < REGISTERS; i++)
		if (dwfl_frame_reg(frame, i, &observed->values[i]) == 0)
			observed->known |= 1U << i;
	return DWARF_CB_ABORT;
}

static int no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
			 const char *path, const char *link, GElf_Word crc, char **path_ret)
{
	(void)module, (void)data, (void)name, (void)base, (void)path, (void)link, (void)crc,
		(void)path_ret;
	return -1;
}

static Dwfl *attach_libdw(const char *path, struct subject *subject)
{
	static const Dwfl_Callbacks callbacks = {.find_debuginfo = no_debug_file};
	static const Dwfl_Thread_Callbacks thread_callbacks = {.next_thread = next_thread,
							       .memory_read = read_memory,
							       .set_initial_registers =
								       set_registers};
	Dwfl *dwfl = dwfl_begin(&callbacks);
	assert_non_null(dwfl_report_elf(dwfl, path, path, -1, 0, true));
	dwfl_report_end(dwfl, NULL, NULL);
	assert_true(dwfl_attach_state(dwfl, NULL, 1, &thread_callbacks, subject));
	return dwfl;
}

/* Returns the kind of the rule, or RULE_NONE if there was nothing to compare. */
static enum rule_kind compare_at(Dwfl *dwfl, struct cfi_table *table, struct subject *subject,
				 uint64_t pc)
{
	subject->registers.pc = subject->registers.values[RIP] = pc;
	struct observed theirs = {0};
	dwfl_getthread_frames(dwfl, 1, observe, &theirs);
	struct unwind_rule rule = cfi_table_find(table, pc);
	assert_int_not_equal(rule.kind, RULE_NONE);
	if (rule.kind == RULE_OUTERMOST) {
		assert_int_equal(theirs.frames, 1);
		return RULE_OUTERMOST;
	}
	struct registers ours = subject->registers;
	enum step_result result = unwind_step(&cpu_x86_64, &rule, &subject->stack, &ours);
	/* A frame larger than the invented stack. */
	if (result == STEP_OUTSIDE_COPY)
		return RULE_NONE;
	assert_int_equal(result, STEP_DONE);
	assert_int_equal(theirs.frames, 2);
	assert_int_equal(ours.pc, theirs.caller_pc);
	assert_int_equal(rule.is_signal_frame, theirs.was_interrupted);
	uint32_t compared = theirs.known & (cpu_x86_64.saved_mask | 1U << RSP);
	assert_true(compared >> RSP & 1);
	assert_int_equal(ours.known & compared, compared);
	for (unsigned i = 0; i < REGISTERS; i++)
		if (compared >> i & 1)
			assert_int_equal(ours.values[i], theirs.values[i]);
	return rule.kind;
}

/* Every word points into the stack, so that rules which load a pointer have something to follow. */
static uint64_t random_pointer(uint64_t *random)
{
	return STACK_ADDR + 8 * (STACK_WORDS / 8 + random_below(random, STACK_WORDS / 4));
}

static void compare_library(const char *path, size_t *by_kind)
{
	uint64_t random = 1;
	AUTO_FREE uint64_t *words = mem_zeroed(STACK_WORDS, sizeof(*words));
	for (size_t i = 0; i < STACK_WORDS; i++)
		words[i] = random_pointer(&random);
	struct subject subject = {.stack = {STACK_ADDR, (const uint8_t *)words,
					    STACK_WORDS * sizeof(*words), sizeof(*words)}};
	subject.registers.known = (1U << REGISTERS) - 1;
	for (size_t i = 0; i < REGISTERS; i++)
		subject.registers.values[i] = random_pointer(&random);

	struct elf_file *file;
	assert_no_error(elf_file_open(path, &file));
	struct cfi_table *table = cfi_table_create(file, NULL, &cpu_x86_64);
	struct function_list ranges = fde_ranges_read(file);
	Dwfl *dwfl = attach_libdw(path, &subject);
	assert_true(ranges.count > 0);
	array_for_each(range, &ranges)
		for (size_t i = 0; i <= PER_LIBRARY / ranges.count; i++)
			by_kind[compare_at(dwfl, table, &subject,
					   range->elf_addr + random_below(&random, range->size))]++;
	dwfl_end(dwfl);
	array_deinit(&ranges);
	cfi_table_destroy(table);
	elf_file_destroy(file);
}

static int add_library(struct dl_phdr_info *info, size_t size, void *paths)
{
	(void)size;
	if (info->dlpi_name[0] == '/')
		array_push((struct string_list *)paths, info->dlpi_name);
	return 0;
}

static void rules_step_as_libdw_does(void **state)
{
	(void)state;
#ifndef __x86_64__
	print_message("only x86-64 code is unwound\n");
	skip();
#endif
	assert_non_null(dlopen("libstdc++.so.6", RTLD_LAZY));
	assert_non_null(dlopen("libmvec.so.1", RTLD_LAZY));
	AUTO(string_list_deinit) struct string_list paths = {0};
	dl_iterate_phdr(add_library, &paths);
	size_t by_kind[RULE_GENERAL + 1] = {0};
	array_for_each(path, &paths)
		compare_library(*path, by_kind);
	assert_true(by_kind[RULE_SIMPLE] > 100000);
	assert_true(by_kind[RULE_GENERAL] > 100);
	assert_true(by_kind[RULE_OUTERMOST] > 0);
	assert_true(by_kind[RULE_NONE] < by_kind[RULE_SIMPLE] / 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(rules_step_as_libdw_does)};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
