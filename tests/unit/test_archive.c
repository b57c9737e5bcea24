/* What is written is what is read. */
#include "tests/unit/support.h"

static void assert_reads_back(const char *path, const struct transcript *written)
{
	AUTO(transcript_deinit) struct transcript read = {0};
	transcript_read(&read, path);
	assert_true(read.is_whole);
	assert_int_equal(read.lines.count, written->lines.count);
	for (size_t i = 0; i < read.lines.count; i++)
		assert_string_equal(read.lines.items[i], written->lines.items[i]);
	assert_memory_equal(read.losses, written->losses, sizeof(read.losses));
}

static void random_recordings_read_back(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < 40; seed++) {
		AUTO(scratch_destroy) struct scratch file = scratch_create(NULL, 0);
		AUTO(transcript_deinit) struct transcript written = {0};
		write_random_recording(file.fd, seed, seed * seed * 2, &written);
		assert_reads_back(file.path, &written);
	}
}

static void appended_recordings_read_back(void **state)
{
	(void)state;
	AUTO(scratch_destroy) struct scratch file = scratch_create(NULL, 0);
	AUTO(transcript_deinit) struct transcript written = {0};
	for (uint64_t seed = 0; seed < 3; seed++)
		write_random_recording(file.fd, seed, 100, &written);
	assert_reads_back(file.path, &written);
}

struct one_place {
	struct opa_image image;
	struct opa_function function;
	struct opa_task task;
	struct opa_sample sample;
	struct opa_writer *writer;
	struct scratch file;
};

static void one_place_init(struct one_place *place)
{
	*place = (struct one_place){
		.image = {.path = "/bin/a"},
		.function = {.image = &place->image, .name = "f"},
		.task = {.process_name = "a", .thread_name = "a", .application = &place->image},
		.sample = {.task = &place->task},
		.file = scratch_create(NULL, 0),
	};
	assert_no_error(
		opa_writer_create(place->file.fd, "scratch", &two_event_recording, &place->writer));
}

static void one_place_deinit(struct one_place *place)
{
	opa_writer_destroy(place->writer);
	scratch_destroy(&place->file);
}

static void dictionaries_restart_by_themselves(void **state)
{
	(void)state;
	enum {
		SAMPLES = 2400,
		DEPTH = 500
	};
	AUTO(one_place_deinit) struct one_place place;
	one_place_init(&place);
	struct opa_frame frames[SAMPLES], *stack[DEPTH];
	for (size_t i = 0; i < SAMPLES; i++)
		frames[i] = (struct opa_frame){.function = &place.function, .offset = i};
	for (size_t i = 0; i < SAMPLES; i++) {
		for (size_t j = 0; j < DEPTH; j++)
			stack[j] = &frames[(i + j) % SAMPLES];
		opa_writer_add_sample(place.writer, &place.sample, OPA_UNWIND_WHOLE, stack, DEPTH);
	}
	assert_no_error(opa_writer_finish(place.writer, 0, false));

	struct opa_reader *reader;
	assert_no_error(opa_reader_create(place.file.path, &reader));
	struct opa_read_sample read;
	for (size_t i = 0; i < SAMPLES; i++) {
		assert_true(opa_reader_next(reader, &read));
		assert_int_equal(read.segment->frames.items[read.leaf]->offset, i);
		assert_int_equal(read.segment->nodes.items[read.callers].depth, DEPTH - 1);
		assert_in_range(read.segment->nodes.count, 0, SAMPLES * DEPTH / 3);
	}
	assert_false(opa_reader_next(reader, &read));
	assert_no_error(opa_reader_check(reader));
	opa_reader_destroy(reader);
}

static void a_stack_past_the_limit_is_marked_as_cut(void **state)
{
	(void)state;
	AUTO(one_place_deinit) struct one_place place;
	one_place_init(&place);
	struct opa_frame frame = {.function = &place.function};
	AUTO_FREE struct opa_frame **stack =
		mem_zeroed(OPA_MAX_DEPTH + 1, sizeof(struct opa_frame *));
	for (size_t i = 0; i <= OPA_MAX_DEPTH; i++)
		stack[i] = &frame;
	AUTO(transcript_deinit) struct transcript expected = {0};
	for (size_t depth = OPA_MAX_DEPTH; depth <= OPA_MAX_DEPTH + 1; depth++) {
		opa_writer_add_sample(place.writer, &place.sample, OPA_UNWIND_WHOLE, stack, depth);
		transcript_add(&expected, &place.sample,
			       depth > OPA_MAX_DEPTH ? OPA_UNWIND_TOO_DEEP : OPA_UNWIND_WHOLE,
			       stack, OPA_MAX_DEPTH);
	}
	assert_no_error(opa_writer_finish(place.writer, 0, false));
	assert_reads_back(place.file.path, &expected);
}

static void flushed_samples_are_readable_while_the_file_grows(void **state)
{
	(void)state;
	AUTO(one_place_deinit) struct one_place place;
	one_place_init(&place);
	struct opa_frame frame = {.function = &place.function}, *stack = &frame;
	for (size_t flushed = 1; flushed <= 3; flushed++) {
		opa_writer_add_sample(place.writer, &place.sample, OPA_UNWIND_WHOLE, &stack, 1);
		assert_no_error(opa_writer_flush(place.writer));
		AUTO(transcript_deinit) struct transcript read = {0};
		transcript_read(&read, place.file.path);
		assert_false(read.is_whole);
		assert_int_equal(read.lines.count, flushed);
		assert_non_null(strstr(read.lines.items[flushed - 1], "/bin/a+0<f "));
	}
}

static void a_promised_recording_is_missed(void **state)
{
	(void)state;
	AUTO(one_place_deinit) struct one_place place;
	one_place_init(&place);
	assert_no_error(opa_writer_finish(place.writer, 0, true));
	AUTO(transcript_deinit) struct transcript first = {0};
	transcript_read(&first, place.file.path);
	assert_false(first.is_whole);
	AUTO(transcript_deinit) struct transcript written = {0};
	write_random_recording(place.file.fd, 1, 10, &written);
	assert_reads_back(place.file.path, &written);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_recordings_read_back),
		cmocka_unit_test(appended_recordings_read_back),
		cmocka_unit_test(dictionaries_restart_by_themselves),
		cmocka_unit_test(a_stack_past_the_limit_is_marked_as_cut),
		cmocka_unit_test(flushed_samples_are_readable_while_the_file_grows),
		cmocka_unit_test(a_promised_recording_is_missed),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
