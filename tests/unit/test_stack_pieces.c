/* Stacks on their way from the BPF program to the pipeline: in pieces, and packed while they wait.
 */
#include "record/bpf/stack_pieces.h"
#include "record/capture/packed_stacks.h"
#include "tests/unit/support.h"

static bool give(struct stack_pieces *pieces, struct piece_header header, const uint8_t *stack,
		 struct perf_sample *ret)
{
	static uint8_t raw[sizeof(header) + (size_t)PIECE_PAGES * PIECE_PAGE];
	memcpy(raw, &header, sizeof(header));
	memcpy(raw + sizeof(header), stack + header.offset, header.size);
	*ret = (struct perf_sample){.raw = cursor_over(raw, sizeof(header) + header.size)};
	return stack_pieces_join(pieces, ret);
}

static void pieces_give_the_stack_with_its_holes_marked(void **state)
{
	(void)state;
	static uint8_t stack[DEEPEST_STACK], expected[DEEPEST_STACK];
	uint64_t seed = 1;
	for (size_t i = 0; i < sizeof(stack); i++)
		stack[i] = (uint8_t)random_below(&seed, 255);
	AUTO(stack_pieces_deinit) struct stack_pieces pieces = {0};
	for (uint64_t round = 0; round < 200; round++) {
		/* Every third sample loses its end, as to a full ring. */
		uint64_t count = 1 + random_below(&seed, 12), last = round % 3 ? count - 1 : count;
		struct piece_header header = {.weight = round};
		struct perf_sample sample;
		memset(expected, 0xff, sizeof(expected));
		for (uint64_t i = 0; i < count; i++) {
			header.offset +=
				header.size + (uint32_t)random_below(&seed, 2) * PIECE_PAGE;
			header.size = (uint16_t)(1 + random_below(&seed, (uint64_t)PIECE_PAGES *
										 PIECE_PAGE));
			header.flags = (i ? 0 : PIECE_IS_FIRST) | (i == last ? PIECE_IS_LAST : 0);
			memcpy(expected + header.offset, stack + header.offset, header.size);
			assert_int_equal(give(&pieces, header, stack, &sample), i == last);
		}
		if (last == count)
			continue;
		assert_int_equal(sample.weight, round);
		assert_int_equal(sample.stack_size, header.offset + header.size);
		assert_memory_equal(sample.stack, expected, sample.stack_size);
	}
}

static void a_piece_out_of_its_place_is_no_sample(void **state)
{
	(void)state;
	static const uint8_t stack[64];
	AUTO(stack_pieces_deinit) struct stack_pieces pieces = {0};
	struct perf_sample sample;
	const struct piece_header first = {.size = 32, .flags = PIECE_IS_FIRST};
	const struct piece_header last = {.offset = 32, .size = 8, .flags = PIECE_IS_LAST};
	const struct piece_header overlapping = {.offset = 16, .size = 8, .flags = PIECE_IS_LAST};
	assert_false(give(&pieces, last, stack, &sample));
	assert_false(give(&pieces, first, stack, &sample));
	assert_false(give(&pieces, overlapping, stack, &sample));
	assert_false(give(&pieces, first, stack, &sample));
	assert_true(give(&pieces, last, stack, &sample));
}

static void a_packed_stack_is_small_and_comes_back(void **state)
{
	(void)state;
	static uint8_t stack[500 << 10];
	static const uint64_t registers[] = {1, 2, 3};
	uint64_t seed = 2;
	AUTO(stack_packer_deinit) struct stack_packer packer = {0};
	for (size_t stride = 1; stride <= 1000; stride *= 1000) {
		memset(stack, 0, sizeof(stack));
		for (size_t i = 0; i < sizeof(stack); i += stride)
			stack[i] = (uint8_t)random_below(&seed, 256);
		struct perf_record *packed =
			stack_pack(&packer, perf_record_copy(&(struct perf_record){
						    .sample = {.registers = registers,
							       .register_count = 3,
							       .stack = stack,
							       .stack_size = sizeof(stack)}}));
		assert_int_equal(perf_record_size(packed) < sizeof(stack) / 10, stride > 1);
		AUTO_FREE struct perf_record *record = stack_unpack(packed);
		assert_int_equal(record->sample.stack_size, sizeof(stack));
		assert_memory_equal(record->sample.stack, stack, sizeof(stack));
		assert_memory_equal(record->sample.registers, registers, sizeof(registers));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pieces_give_the_stack_with_its_holes_marked),
		cmocka_unit_test(a_piece_out_of_its_place_is_no_sample),
		cmocka_unit_test(a_packed_stack_is_small_and_comes_back),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
