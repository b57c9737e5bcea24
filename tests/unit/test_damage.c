/* Damage is always reported, never invents a sample, and costs at most the rest of a segment. */
#include "format/archive/chunk.h"
#include "format/archive/columns.h"
#include "format/base/file.h"
#include "tests/unit/support.h"

enum {
	SAMPLES = 45,
	SEGMENT_SAMPLES = SAMPLES / 3 + 1
};

struct original {
	struct transcript written;
	struct buffer bytes;
	struct scratch file;
};

static int create_original(void **state)
{
	struct original *original = mem_zeroed(1, sizeof(*original));
	original->file = scratch_create(NULL, 0);
	write_random_recording(original->file.fd, 7, SAMPLES, &original->written);
	assert_no_error(file_read_whole(original->file.path, SIZE_MAX, &original->bytes));
	*state = original;
	return 0;
}

static int destroy_original(void **state)
{
	struct original *original = *state;
	transcript_deinit(&original->written);
	array_deinit(&original->bytes);
	scratch_destroy(&original->file);
	free(original);
	return 0;
}

static void read_bytes(const void *bytes, size_t size, struct transcript *ret)
{
	AUTO(scratch_destroy) struct scratch file = scratch_create(bytes, size);
	transcript_read(ret, file.path);
}

/* Returns how many samples were read. */
static size_t assert_flawed_but_true(const struct original *original, const void *bytes,
				     size_t size)
{
	AUTO(transcript_deinit) struct transcript read = {0};
	read_bytes(bytes, size, &read);
	assert_false(read.is_whole);
	size_t next = 0;
	array_for_each(line, &read.lines) {
		while (next < SAMPLES && strcmp(original->written.lines.items[next], *line) != 0)
			next++;
		assert_true(next++ < SAMPLES);
	}
	return read.lines.count;
}

static void a_flipped_bit_in_any_byte_is_reported(void **state)
{
	struct original *original = *state;
	uint64_t random = 1;
	for (size_t at = 0; at < original->bytes.count; at++) {
		uint8_t bit = (uint8_t)(1U << random_below(&random, 8));
		original->bytes.items[at] ^= bit;
		size_t read = assert_flawed_but_true(original, original->bytes.items,
						     original->bytes.count);
		original->bytes.items[at] ^= bit;
		bool is_in_major_version = at == 8 || at == 9;
		if (!is_in_major_version)
			assert_in_range(read, SAMPLES - SEGMENT_SAMPLES, SAMPLES);
	}
}

static void a_cut_anywhere_is_reported(void **state)
{
	const struct original *original = *state;
	size_t before = 0;
	for (size_t size = 0; size < original->bytes.count; size++) {
		size_t read = assert_flawed_but_true(original, original->bytes.items, size);
		assert_in_range(read, before, SAMPLES);
		before = read;
	}
	assert_int_equal(before, SAMPLES);
}

static void a_recording_appended_to_a_torn_one_is_read(void **state)
{
	const struct original *original = *state;
	for (size_t size = FILE_HEADER_SIZE + 1; size < original->bytes.count; size += 37) {
		size_t before = assert_flawed_but_true(original, original->bytes.items, size);
		AUTO(scratch_destroy)
		struct scratch file = scratch_create(original->bytes.items, size);
		AUTO(transcript_deinit) struct transcript added = {0};
		AUTO(transcript_deinit) struct transcript read = {0};
		write_random_recording(file.fd, size, 5, &added);
		transcript_read(&read, file.path);
		assert_false(read.is_whole);
		assert_int_equal(read.lines.count, before + 5);
		assert_string_equal(*array_last(&read.lines), *array_last(&added.lines));
	}
}

typedef void chunk_editor(struct buffer *out, struct chunk *chunk, uint64_t *context);

/* Passes each chunk through the editor, which writes it, or something else, with sound checksums.
 */
static void rewrite(const struct original *original, chunk_editor *edit, uint64_t context,
		    struct buffer *ret)
{
	AUTO(chunk_scanner_deinit) struct chunk_scanner scanner;
	assert_no_error(chunk_scanner_init(&scanner, original->file.path));
	ret->count = 0;
	file_header_put(ret);
	for (struct chunk chunk; chunk_scanner_next(&scanner, &chunk);)
		edit(ret, &chunk, &context);
}

static void drop_one(struct buffer *out, struct chunk *chunk, uint64_t *sequence)
{
	if (chunk->sequence != *sequence)
		chunk_put(out, chunk);
}

static void repeat_one(struct buffer *out, struct chunk *chunk, uint64_t *sequence)
{
	chunk_put(out, chunk);
	if (chunk->sequence == *sequence)
		chunk_put(out, chunk);
}

static void dropped_and_repeated_chunks_are_reported(void **state)
{
	AUTO(buffer_deinit) struct buffer bytes = {0};
	for (uint64_t sequence = 0; sequence < 7; sequence++) {
		rewrite(*state, drop_one, sequence, &bytes);
		assert_flawed_but_true(*state, bytes.items, bytes.count);
		rewrite(*state, repeat_one, sequence, &bytes);
		assert_flawed_but_true(*state, bytes.items, bytes.count);
	}
}

static void add_unknown_chunks(struct buffer *out, struct chunk *chunk, uint64_t *flags)
{
	struct chunk unknown = *chunk;
	chunk->sequence *= 2;
	chunk_put(out, chunk);
	unknown.type = 999;
	unknown.flags = (uint16_t)*flags;
	unknown.sequence = chunk->sequence + 1;
	if (chunk->type != CHUNK_END)
		chunk_put(out, &unknown);
}

static void only_optional_unknown_chunks_are_skipped(void **state)
{
	AUTO(buffer_deinit) struct buffer bytes = {0};
	AUTO(transcript_deinit) struct transcript read = {0};
	rewrite(*state, add_unknown_chunks, CHUNK_OPTIONAL, &bytes);
	read_bytes(bytes.items, bytes.count, &read);
	assert_true(read.is_whole);
	assert_int_equal(read.lines.count, SAMPLES);
	rewrite(*state, add_unknown_chunks, 0, &bytes);
	assert_int_equal(assert_flawed_but_true(*state, bytes.items, bytes.count), 0);
}

/* Changes bytes under the compression, as only a hostile writer could. */
static void write_garbled(const struct original *original, uint64_t seed, struct buffer *ret)
{
	AUTO(chunk_scanner_deinit) struct chunk_scanner scanner;
	AUTO(column_decoder_deinit) struct column_decoder decoder = {0};
	AUTO(column_encoder_deinit) struct column_encoder encoder = {0};
	assert_no_error(chunk_scanner_init(&scanner, original->file.path));
	file_header_put(ret);
	for (struct chunk chunk; chunk_scanner_next(&scanner, &chunk);) {
		if (chunk.type != CHUNK_SAMPLES) {
			column_decoder_restart(&decoder);
			column_encoder_restart(&encoder);
		}
		assert_true(column_decoder_load(&decoder, cursor_over(chunk.payload, chunk.size)));
		for (size_t i = 0; i < COLUMN_COUNT; i++) {
			struct buffer *column = &encoder.columns[i];
			buffer_put_bytes(column, decoder.columns[i].next, decoder.columns[i].left);
			if (column->count && !random_below(&seed, 20)) {
				size_t at = random_below(&seed, column->count);
				column->items[at] = (uint8_t)random_next(&seed);
			}
		}
		AUTO(buffer_deinit) struct buffer payload = {0};
		column_encoder_flush(&encoder, &payload);
		chunk.payload = payload.items;
		chunk.size = payload.count;
		chunk_put(ret, &chunk);
	}
}

static void garbled_columns_under_sound_checksums_do_no_harm(void **state)
{
	size_t noticed = 0;
	for (uint64_t seed = 0; seed < 300; seed++) {
		AUTO(buffer_deinit) struct buffer bytes = {0};
		AUTO(transcript_deinit) struct transcript read = {0};
		write_garbled(*state, seed, &bytes);
		read_bytes(bytes.items, bytes.count, &read);
		assert_in_range(read.lines.count, read.is_whole ? SAMPLES : 0, SAMPLES);
		noticed += !read.is_whole;
	}
	assert_in_range(noticed, 150, 300);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_flipped_bit_in_any_byte_is_reported),
		cmocka_unit_test(a_cut_anywhere_is_reported),
		cmocka_unit_test(a_recording_appended_to_a_torn_one_is_read),
		cmocka_unit_test(dropped_and_repeated_chunks_are_reported),
		cmocka_unit_test(only_optional_unknown_chunks_are_skipped),
		cmocka_unit_test(garbled_columns_under_sound_checksums_do_no_harm),
	};
	return cmocka_run_group_tests(tests, create_original, destroy_original);
}
