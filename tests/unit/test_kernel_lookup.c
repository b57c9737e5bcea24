/* Asking the running kernel for single names gives what its whole list does. */
#include "record/images/kernel.h"
#include "tests/unit/support.h"

enum {
	STRIDE = 23
};

static void both_ways_give_the_same_functions(void **state)
{
	(void)state;
	AUTO(kernel_deinit) struct kernel listed;
	AUTO(kernel_deinit) struct kernel asked;
	kernel_init(&listed, "/proc/kallsyms", (struct identity){0});
	kernel_init(&asked, "/proc/kallsyms", (struct identity){0});
	kernel_use_lookup(&asked);
	if (!asked.lookup.names) {
		print_message("# it takes root, BPF and Linux 5.16\n");
		skip();
	}
	kernel_load(&listed);
	size_t compared = 0, renamed = 0;
	for (size_t i = 0; i < listed.symbols.count; i++) {
		const struct kernel_symbol *symbol = &listed.symbols.items[i];
		bool is_call = strstr(symbol->name, "_sys_");
		if ((i % STRIDE && !is_call) || symbol->addr < asked.lookup.start ||
		    symbol->addr >= asked.lookup.end)
			continue;
		const struct opa_frame *expected = kernel_frame(&listed, symbol->addr, true);
		const struct opa_frame *frame = kernel_frame(&asked, symbol->addr, true);
		assert_int_equal(frame->offset, expected->offset);
		assert_int_equal(frame->function->start, expected->function->start);
		if (is_call)
			assert_string_equal(frame->function->name, expected->function->name);
		/* Where an address has two names, either is right. */
		renamed += strcmp(frame->function->name, expected->function->name) != 0 ||
			   frame->function->size != expected->function->size;
		compared++;
	}
	assert_false(asked.is_loaded);
	assert_true(compared > 1000);
	assert_true(renamed < compared / 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(both_ways_give_the_same_functions)};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
