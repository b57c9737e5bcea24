/* The small helpers. */
#include "format/base/cursor.h"
#include "format/base/map.h"
#include "format/base/sorter.h"
#include "format/base/text.h"
#include "record/os/host.h"
#include "tests/unit/support.h"

static void a_map_agrees_with_a_plain_array(void **state)
{
	(void)state;
	enum {
		KEYS = 500
	};
	uint64_t expected[KEYS] = {0}, random = 1;
	AUTO(map_deinit) struct map map = {0};
	for (int step = 0; step < 100000; step++) {
		uint64_t key = random_below(&random, KEYS);
		assert_int_equal(map_get(&map, key).number, expected[key]);
		expected[key] = random_below(&random, 3);
		if (expected[key])
			map_put_number(&map, key, expected[key]);
		else
			map_remove(&map, key);
	}
}

static void varints_have_the_documented_bytes(void **state)
{
	(void)state;
	AUTO(buffer_deinit) struct buffer bytes = {0};
	buffer_put_varint(&bytes, 624485);
	buffer_put_difference(&bytes, (uint64_t)-3);
	assert_int_equal(bytes.count, 4);
	assert_memory_equal(bytes.items, "\xe5\x8e\x26\x05", 4);
	struct cursor cut = cursor_over(bytes.items, 2);
	cursor_varint(&cut);
	assert_true(cut.overrun);
}

static void unsafe_text_is_escaped(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{"caf\xc3\xa9 \xe2\x82\xac \xf0\x9f\x90\x8d",
		 "caf\xc3\xa9 \xe2\x82\xac \xf0\x9f\x90\x8d"},
		{"a\nb\033[2J\x7f", "a\\x0ab\\x1b[2J\\x7f"},
		{"cut \xe2\x82", "cut \\xe2\\x82"},
		{"\xc2\x9b", "\\xc2\\x9b"},
		{"\xc0\xaf \xed\xa0\x80", "\\xc0\\xaf \\xed\\xa0\\x80"},
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO_FREE char *printable = text_printable(cases[i][0]);
		assert_string_equal(printable, cases[i][1]);
	}
}

static void cpu_lists_may_have_gaps(void **state)
{
	(void)state;
	AUTO(id_list_deinit) struct id_list cpus = {0};
	static const uint32_t expected[] = {0, 2, 3, 130};
	assert_true(cpu_list_parse("0,2-3,130\n", &cpus));
	assert_int_equal(cpus.count, COUNT_OF(expected));
	assert_memory_equal(cpus.items, expected, sizeof(expected));
	assert_false(cpu_list_parse("3-1", &cpus));
	assert_false(cpu_list_parse("", &cpus));
}

static void the_sorter_orders_by_time_then_arrival(void **state)
{
	(void)state;
	AUTO(sorter_deinit) struct sorter sorter = {0};
	char items[] = "abcde";
	static const uint64_t times[] = {30, 10, 20, 10};
	for (size_t i = 0; i < COUNT_OF(times); i++)
		sorter_add(&sorter, times[i], &items[i]);
	assert_ptr_equal(sorter_take(&sorter, 20), &items[1]);
	assert_ptr_equal(sorter_take(&sorter, 20), &items[3]);
	assert_ptr_equal(sorter_take(&sorter, 20), &items[2]);
	assert_null(sorter_take(&sorter, 20));
	sorter_add(&sorter, 25, &items[4]);
	assert_ptr_equal(sorter_take(&sorter, 30), &items[4]);
	assert_ptr_equal(sorter_take(&sorter, 30), &items[0]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_map_agrees_with_a_plain_array),
		cmocka_unit_test(varints_have_the_documented_bytes),
		cmocka_unit_test(unsafe_text_is_escaped),
		cmocka_unit_test(cpu_lists_may_have_gaps),
		cmocka_unit_test(the_sorter_orders_by_time_then_arrival),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
