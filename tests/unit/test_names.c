/* Demangling, and the lists that users type. Expected names are c++filt's. */
#include "format/elf/demangle.h"
#include "tests/unit/support.h"
#include "tools/query/symbolize/names.h"

static void cxx_and_rust_are_demangled(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{"_ZN4shop5tallyEi", "shop::tally(int)"},
		{"_Z3hotv.constprop.0", "hot() [clone .constprop.0]"},
		{"_Znwm@plt", "operator new(unsigned long)@plt"},
		{"_RNvCs1234_4demo3hot", "demo::hot"},
		{"_ZN4demo3hot17h0123456789abcdefE", "demo::hot"},
		{"_start", "_start"},
		{"i", "i"},
		{"_Z", "_Z"},
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO_FREE char *name = demangle(cases[i][0]);
		assert_string_equal(name, cases[i][1]);
	}
}

static void a_long_name_is_demangled_whole(void **state)
{
	(void)state;
	enum {
		PARAMETERS = 900
	};
	AUTO(buffer_deinit) struct buffer mangled = {0};
	buffer_put_bytes(&mangled, "_Z1f", 4);
	for (int i = 0; i < PARAMETERS; i++)
		buffer_put_bytes(&mangled, "5Thing", 6);
	buffer_put_u8(&mangled, 0);
	AUTO_FREE char *name = demangle((const char *)mangled.items);
	assert_int_equal(strlen(name), strlen("f") + PARAMETERS * strlen("Thing, "));
}

static void a_name_that_expands_without_bound_stays_raw(void **state)
{
	(void)state;
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
	AUTO(buffer_deinit) struct buffer mangled = {0};
	buffer_put_bytes(&mangled, "_Z1f1PIiiE", 10);
	/* Each parameter is a pair of the one before. */
	for (size_t i = 0; digits[i]; i++) {
		const char pair[] = {'S', '_', 'I', 'S', digits[i], '_', 'S', digits[i], '_', 'E'};
		buffer_put_bytes(&mangled, pair, sizeof(pair));
	}
	buffer_put_u8(&mangled, 0);
	AUTO_FREE char *name = demangle((const char *)mangled.items);
	assert_string_equal(name, (const char *)mangled.items);
}

static void smart_names_lose_only_the_defaults(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{"f(std::vector<int, std::allocator<int> > const&)", "f(vector<int> const&)"},
		{"std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> "
		 ">::size()",
		 "string::size()"},
		{"std::map<int, int, Order, std::allocator<std::pair<int const, int> > >",
		 "map<int, int, Order>"},
		{"g(int, std::allocator<char> const&)", "g(int, allocator<char> const&)"},
		{"mystd::f(my::std::g)", "mystd::f(my::std::g)"},
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO_FREE char *name = mem_strdup(cases[i][0]);
		name_simplify(name);
		assert_string_equal(name, cases[i][1]);
	}
}

static void lists_split_at_bare_commas(void **state)
{
	(void)state;
	static const char *const expected[] = {"a,b", "f(int, char)", "c", "operator<", "d"};
	AUTO(arena_deinit) struct arena arena = {0};
	AUTO(string_list_deinit) struct string_list items = {0};
	list_split("a\\,b,f(int, char), c,", &arena, &items);
	list_split("operator<,d", &arena, &items);
	assert_int_equal(items.count, COUNT_OF(expected));
	for (size_t i = 0; i < COUNT_OF(expected); i++)
		assert_string_equal(items.items[i], expected[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cxx_and_rust_are_demangled),
		cmocka_unit_test(a_long_name_is_demangled_whole),
		cmocka_unit_test(a_name_that_expands_without_bound_stays_raw),
		cmocka_unit_test(smart_names_lose_only_the_defaults),
		cmocka_unit_test(lists_split_at_bare_commas),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
