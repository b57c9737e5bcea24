#include "record/runtime/v8/positions.h"

enum {
	EXTERNAL_BIT = 1, /* it is a line of V8's own source */
	SCRIPT_BITS = 30,
	INLINING_BITS = 16,
	/* Wide, ExtraWide, and the debugger's forms of the two. */
	PREFIX_COUNT = 4,
};

int64_t v8_position_in_script(uint64_t source_position)
{
	return source_position & EXTERNAL_BIT
		       ? -1
		       : (int64_t)(source_position >> 1 & ((1U << SCRIPT_BITS) - 1)) - 1;
}

int32_t v8_position_inlining(uint64_t source_position)
{
	return (int32_t)(source_position >> (1 + SCRIPT_BITS) & ((1U << INLINING_BITS) - 1)) - 1;
}

void v8_decode_positions(struct cursor table, uint64_t size, struct v8_position_list *ret)
{
	/* The function's entry is at -1. */
	int64_t offset = 0;
	for (uint64_t value = 0; table.left;) {
		/* The sign says only whether a statement starts here. */
		int64_t step = (int32_t)cursor_difference(&table);
		offset += step < 0 ? -(step + 1) : step;
		value += cursor_difference(&table);
		if (table.overrun || (uint64_t)offset >= size)
			break;
		if (ret->count && array_last(ret)->offset == (uint64_t)offset)
			ret->count--;
		array_push(ret, (struct v8_position){(uint64_t)offset, value});
	}
}

static size_t bytecode_size(const struct v8_layout *layout, struct cursor bytecode)
{
	uint8_t opcode = cursor_u8(&bytecode);
	size_t scale = opcode < PREFIX_COUNT ? 1 + opcode % 2 : 0;
	opcode = scale ? cursor_u8(&bytecode) : opcode;
	if (bytecode.overrun || opcode >= layout->bytecode_count)
		return 0;
	return (scale != 0) +
	       (size_t)layout->bytecode_sizes[scale * layout->bytecode_count + opcode];
}

void v8_decode_baseline(const struct v8_layout *layout, struct cursor table, struct cursor bytecode,
			struct v8_position_list *ret)
{
	uint64_t pc = (uint32_t)cursor_varint(&table), at = 0;
	for (size_t size = 1; table.left && size; at += size) {
		if (ret->count && array_last(ret)->offset == pc)
			ret->count--;
		array_push(ret, (struct v8_position){pc, at});
		pc += (uint32_t)cursor_varint(&table);
		size = bytecode_size(layout, cursor_from(bytecode, at));
	}
	/* The table has one entry for each bytecode. */
	if (at != bytecode.left || table.left)
		ret->count = 0;
}
