#include "record/runtime/python/lines.h"

enum {
	LAST_WITH_PAIRS = 10,
	PAIR_WITHOUT_LINE = 0x80,
	/* The kinds of entries. */
	FIRST_WITH_STEP = 10,
	WITHOUT_COLUMNS = 13,
	LONG_FORM,
	WITHOUT_LINE,
};

struct decoder {
	struct cursor table;
	uint64_t bytes; /* of bytecode so far */
	uint32_t line;
};

static uint32_t take_number(struct cursor *c)
{
	uint32_t number = 0;
	for (unsigned shift = 0, byte = 64; byte & 64 && shift < 32; shift += 6) {
		byte = cursor_u8(c);
		number |= (byte & 63) << shift;
	}
	return number;
}

/* Each gives the entry's line. */
static uint32_t take_pair(struct decoder *decoder)
{
	decoder->bytes += cursor_u8(&decoder->table);
	uint32_t step = cursor_u8(&decoder->table);
	return step == PAIR_WITHOUT_LINE ? 0 : (decoder->line += (step ^ 0x80) - 0x80);
}

static uint32_t take_location(struct decoder *decoder)
{
	struct cursor *c = &decoder->table;
	unsigned first = cursor_u8(c), kind = first >> 3 & 15;
	decoder->bytes += UINT64_C(2) * ((first & 7) + 1);
	if (kind == WITHOUT_COLUMNS || kind == LONG_FORM) {
		uint32_t step = take_number(c);
		decoder->line += step & 1 ? -(step >> 1) : step >> 1;
	} else if (kind >= FIRST_WITH_STEP && kind < WITHOUT_COLUMNS) {
		decoder->line += kind - FIRST_WITH_STEP;
	}
	/* Only an entry's first byte has its top bit set. The rest is about columns. */
	while (c->left && !(*c->next & 0x80))
		cursor_u8(c);
	return kind == WITHOUT_LINE ? 0 : decoder->line;
}

static void add(struct python_lines *lines, uint64_t bytes, uint32_t line)
{
	if (!lines->count || array_last(lines)->line != line)
		array_push(lines, (struct python_line){bytes / 2, line});
}

void python_lines_decode(struct cursor table, uint8_t minor, uint32_t first_line,
			 struct python_lines *ret)
{
	struct decoder decoder = {table, 0, first_line};
	uint64_t start = 0;
	while (decoder.table.left) {
		uint32_t line = (minor <= LAST_WITH_PAIRS ? take_pair : take_location)(&decoder);
		if (decoder.table.overrun)
			break;
		if (decoder.bytes > start)
			add(ret, start, line);
		start = decoder.bytes;
	}
	add(ret, start, 0);
}
