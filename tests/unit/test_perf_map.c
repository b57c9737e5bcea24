/* When a perf map's lines appeared, on an invented clock; and the shift of a jitdump's lines. */
#include <sys/stat.h>

#include "format/jit/untimed.h"
#include "tests/unit/support.h"

#define MS UINT64_C(1000000)
#define EPOCH_NS (UINT64_C(1700000000000) * MS)

static uint64_t clock_ms;

static uint64_t read_clock(clockid_t clock)
{
	return clock_ms * MS + (clock == CLOCK_REALTIME ? EPOCH_NS : 0);
}

struct rig {
	struct scratch map;
	struct code_file *file;
	struct arena arena;
};

static void rig_init(struct rig *rig)
{
	*rig = (struct rig){.map = scratch_create(NULL, 0)};
	rig->file = code_file_create(&perf_map_format, dup(rig->map.fd), "map", NULL);
	rig->file->clock.read_ns = read_clock;
}

static void rig_deinit(struct rig *rig)
{
	code_file_destroy(rig->file);
	scratch_destroy(&rig->map);
	arena_deinit(&rig->arena);
}

static void write_at(struct rig *rig, uint64_t ms, const char *text)
{
	uint64_t ns = EPOCH_NS + ms * MS;
	const struct timespec stamp = {(time_t)(ns / (1000 * MS)), (long)(ns % (1000 * MS))};
	assert_int_equal(write(rig->map.fd, text, strlen(text)), strlen(text));
	assert_int_equal(futimens(rig->map.fd, (struct timespec[]){stamp, stamp}), 0);
}

static void poll_at(struct rig *rig, uint64_t ms)
{
	clock_ms = ms;
	code_file_update(rig->file, ms * MS, false);
}

static const char *name_in(struct rig *rig, const struct code_file *file, uint64_t ms)
{
	struct piece_list pieces = {0};
	struct untimed_walk walk = {.pieces = &pieces};
	walk.lacks_older = !code_index_find(&file->index, 0x1004, ms * MS, &pieces);
	untimed_walk_begin(&walk);
	uint64_t until_ns;
	struct candidates found = untimed_walk_to(&walk, ms * MS, &until_ns);
	char *ambiguous = candidates_name(found);
	const char *name = found.count ? found.items[found.count - 1]->name : "none";
	array_deinit(&pieces);
	return ambiguous ? arena_take(&rig->arena, ambiguous) : name;
}

#define assert_named(rig, ms, name) assert_string_equal(name_in(rig, (rig)->file, ms), name)

static void only_the_moments_around_a_line_are_ambiguous(void **state)
{
	(void)state;
	AUTO(rig_deinit) struct rig rig;
	rig_init(&rig);
	write_at(&rig, 10, "1000 10 a\n");
	poll_at(&rig, 50);
	poll_at(&rig, 100);
	write_at(&rig, 120, "1000 10 b\n");
	poll_at(&rig, 150);
	write_at(&rig, 160, "ff0 80 c\n");
	write_at(&rig, 170, "2000 10 elsewhere\n");
	poll_at(&rig, 200);
	assert_named(&rig, 119, "a");
	assert_named(&rig, 125, "[ambiguous: a | b]");
	assert_named(&rig, 131, "b");
	assert_named(&rig, 155, "[ambiguous: b | c]");
	assert_named(&rig, 181, "c");
}

static void a_stamp_from_another_time_of_day_is_not_believed(void **state)
{
	(void)state;
	for (uint64_t stamp_ms = 0; stamp_ms <= 9000; stamp_ms += 9000) {
		AUTO(rig_deinit) struct rig rig;
		rig_init(&rig);
		write_at(&rig, 10, "1000 10 a\n");
		poll_at(&rig, 100);
		write_at(&rig, stamp_ms, "1000 10 b\n");
		poll_at(&rig, 150);
		assert_named(&rig, 99, "a");
		assert_named(&rig, 101, "[ambiguous: a | b]");
		assert_named(&rig, 149, "[ambiguous: a | b]");
		assert_named(&rig, 150, "b");
	}
}

static void a_buffered_line_may_be_as_old_as_the_write_before(void **state)
{
	(void)state;
	AUTO(rig_deinit) struct rig rig;
	rig_init(&rig);
	write_at(&rig, 10, "1000 10 a\n");
	poll_at(&rig, 50);
	write_at(&rig, 70, "2000 10 x\n3000 1");
	for (uint64_t ms = 100; ms <= 500; ms += 50)
		poll_at(&rig, ms);
	write_at(&rig, 520, "0 y\n1000 10 b\n");
	poll_at(&rig, 550);
	assert_named(&rig, 69, "a");
	assert_named(&rig, 71, "[ambiguous: a | b]");
	assert_named(&rig, 531, "b");
}

static void of_lines_found_together_only_v8s_are_in_order(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{"1000 10 b\n1000 10 a\n", "[ambiguous: a | b]"},
		{"1000 8 a\n1000 8 b\n1000 8 c\n1000 8 d\n1000 8 e\n",
		 "[ambiguous: a | b | c | d | ...]"},
		{"1000 10 JS:*f /a.js:1:9\n1000 10 JS:^g /a.js:2:9\n", "JS:^g /a.js:2:9"},
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO(rig_deinit) struct rig rig;
		rig_init(&rig);
		write_at(&rig, 10, cases[i][0]);
		poll_at(&rig, 500);
		assert_named(&rig, 600, cases[i][1]);
	}
}

static void after_the_recording_no_line_has_a_time(void **state)
{
	(void)state;
	AUTO(rig_deinit) struct rig rig;
	rig_init(&rig);
	rig.file->clock.read_ns = NULL;
	write_at(&rig, 10, "1000 10 JS:^f /a.js:1:9\n1000 10 JS:*f /a.js:1:9\n");
	poll_at(&rig, 500);
	assert_named(&rig, 600, "JS:*f /a.js:1:9");
	write_at(&rig, 10, "1000 10 JS:*g /a.js:2:9\n");
	poll_at(&rig, 500);
	assert_named(&rig, 600, "[ambiguous: JS:f a.js | JS:g a.js]");
}

static void a_child_has_the_lines_from_before_its_fork(void **state)
{
	(void)state;
	static const struct {
		uint64_t fork_ms;
		const char *name;
	} cases[] = {{110, "a"}, {125, "[ambiguous: a | b]"}, {140, "b"}};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO(rig_deinit) struct rig rig;
		rig_init(&rig);
		write_at(&rig, 10, "1000 10 a\n");
		poll_at(&rig, 100);
		write_at(&rig, 120, "1000 10 b\n");
		clock_ms = 150;
		struct code_file *copy = code_file_inherit(rig.file, cases[i].fork_ms * MS);
		write_at(&rig, 160, "1000 10 c\n");
		code_file_update(copy, 200 * MS, false);
		assert_string_equal(name_in(&rig, copy, 300), cases[i].name);
		code_file_destroy(copy);
	}
}

/* -1 while it is not known. */
static int bias_after(struct line_bias *bias, uint64_t size, uint64_t first, uint64_t last)
{
	struct line_span span = {.code_size = size};
	line_span_add(&span, first);
	line_span_add(&span, last);
	line_bias_learn(bias, &span);
	return bias->is_known ? (int)bias->bytes : -1;
}

static void a_shift_of_lines_needs_proof(void **state)
{
	(void)state;
	struct line_bias bias = line_bias_begin(false);
	assert_int_equal(bias_after(&bias, 500, 64, 400), -1);
	assert_int_equal(bias_after(&bias, 500, 64, 500), -1);
	assert_int_equal(bias_after(&bias, 500, 64, 1 << 20), -1);
	assert_int_equal(bias_after(&bias, 500, 64, 501), 64);
	assert_int_equal(bias_after(&bias, 500, 63, 100), -1);

	bias = line_bias_begin(true);
	assert_int_equal(bias_after(&bias, 500, 64, 400), 64);
	assert_int_equal(bias_after(&bias, 500, 0, 400), 0);

	bias = line_bias_begin(false);
	assert_int_equal(bias_after(&bias, 500, 0, 510), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_moments_around_a_line_are_ambiguous),
		cmocka_unit_test(a_stamp_from_another_time_of_day_is_not_believed),
		cmocka_unit_test(a_buffered_line_may_be_as_old_as_the_write_before),
		cmocka_unit_test(of_lines_found_together_only_v8s_are_in_order),
		cmocka_unit_test(after_the_recording_no_line_has_a_time),
		cmocka_unit_test(a_child_has_the_lines_from_before_its_fork),
		cmocka_unit_test(a_shift_of_lines_needs_proof),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
