/* Only the pieces of a sample's own interrupt may lengthen its stack. */
#include "record/bpf/deep_stacks.h"
#include "tests/unit/support.h"

enum {
	TIME_NS = 1000000,
	CPU = 3,
	FIRST_OFFSET = 53000,
	COPIED = 65000,
	PIECES = 6,
	COPYING_NS = 60000,
	WHOLE = FIRST_OFFSET + PIECES * DEEP_PIECE_SIZE,
};

static size_t size_with(uint64_t began_ns, uint32_t cpu, int missing_piece, size_t changed_at)
{
	static uint8_t stack[WHOLE];
	for (size_t i = 0; i < sizeof(stack); i++)
		stack[i] = (uint8_t)(i % 251);
	struct perf_record *record = perf_record_copy(&(struct perf_record){
		.cpu = CPU, .time_ns = TIME_NS, .sample = {.stack = stack, .stack_size = COPIED}});
	struct perf_record *next = perf_record_copy(record);
	if (changed_at)
		stack[changed_at]++;
	AUTO(deep_stacks_deinit) struct deep_stacks deep = {0};
	for (int i = 0; i < PIECES; i++) {
		struct deep_piece piece = {
			.began_ns = began_ns,
			.copied_ns = began_ns + (uint64_t)(i + 1) * COPYING_NS / PIECES,
			.cpu = CPU + 1,
			.offset = (uint32_t)(FIRST_OFFSET + i * DEEP_PIECE_SIZE)};
		deep_stacks_add(&deep, &piece);
		piece.cpu = cpu;
		memcpy(piece.bytes, stack + piece.offset, sizeof(piece.bytes));
		if (i != missing_piece)
			deep_stacks_add(&deep, &piece);
	}
	record = deep_stacks_lengthen(&deep, record);
	size_t size = record->sample.stack_size;
	assert_memory_equal(record->sample.stack, stack, changed_at ? changed_at : size);
	free(record);
	/* Pieces serve one sample, however soon the next comes. */
	next = deep_stacks_lengthen(&deep, next);
	assert_int_equal(next->sample.stack_size, COPIED);
	free(next);
	return size;
}

static void its_own_pieces_are_joined_up_to_a_gap(void **state)
{
	(void)state;
	assert_int_equal(size_with(TIME_NS - COPYING_NS - 2000, CPU, -1, 0), WHOLE);
	assert_int_equal(size_with(TIME_NS + 2000, CPU, -1, 0), WHOLE);
	assert_int_equal(size_with(TIME_NS, CPU, 4, 0), FIRST_OFFSET + 4 * DEEP_PIECE_SIZE);
}

static void those_of_another_moment_cpu_or_stack_are_not(void **state)
{
	(void)state;
	assert_int_equal(size_with(TIME_NS - COPYING_NS - 50000, CPU, -1, 0), COPIED);
	assert_int_equal(size_with(TIME_NS + 50000, CPU, -1, 0), COPIED);
	assert_int_equal(size_with(TIME_NS, CPU - 1, -1, 0), COPIED);
	assert_int_equal(size_with(TIME_NS, CPU, -1, COPIED - 1), COPIED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(its_own_pieces_are_joined_up_to_a_gap),
		cmocka_unit_test(those_of_another_moment_cpu_or_stack_are_not),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
