/* How long a Java method that has been read keeps its name without being read again. */
#include "record/runtime/hotspot/methods.h"
#include "tests/unit/support.h"

#define MS UINT64_C(1000000)

enum {
	METHOD_ADDR = 4096,
	CHECKED_MS = 5000,
};

/* The method was checked once. Nothing can be read, so any further check fails. */
static int set_up(void **state)
{
	struct jvm *jvm = *state = mem_zeroed(1, sizeof(*jvm));
	jvm->memory.fd = -1;
	jvm->layout.at[SIZEOF_BODY] = 56;
	jvm->unloads_addr = sizeof(uint64_t);
	struct method *method = arena_zeroed(&jvm->cache.arena, sizeof(*method));
	method->checked_ns = CHECKED_MS * MS;
	map_put_pointer(&jvm->cache.method_by_addr, METHOD_ADDR, method);
	return 0;
}

static int tear_down(void **state)
{
	struct jvm *jvm = *state;
	map_deinit(&jvm->cache.method_by_addr);
	arena_deinit(&jvm->cache.arena);
	free(jvm);
	return 0;
}

static bool is_named_after(struct jvm *jvm, uint64_t ms)
{
	jvm->sample_ns = jvm->looked_ns = (CHECKED_MS + ms) * MS;
	return method_at(jvm, METHOD_ADDR);
}

static void a_live_jvm_is_asked_each_second(void **state)
{
	assert_true(is_named_after(*state, 900));
	assert_false(is_named_after(*state, 1100));
}

static void it_outlasts_the_last_look_at_the_jvm_by_a_second(void **state)
{
	struct jvm *jvm = *state;
	assert_true(is_named_after(jvm, 900));
	jvm->memory.is_gone = true;
	assert_true(is_named_after(jvm, 990));
	assert_true(is_named_after(jvm, 1890));
	assert_false(is_named_after(jvm, 1910));
}

static void a_look_after_unloading_adds_nothing(void **state)
{
	struct jvm *jvm = *state;
	jvm->unloads_seen_ns = (CHECKED_MS + 500) * MS;
	assert_true(is_named_after(jvm, 900));
	jvm->memory.is_gone = true;
	assert_false(is_named_after(jvm, 1100));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_live_jvm_is_asked_each_second, set_up, tear_down),
		cmocka_unit_test_setup_teardown(it_outlasts_the_last_look_at_the_jvm_by_a_second,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_look_after_unloading_adds_nothing, set_up,
						tear_down),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
