#include "record/bpf/stack_pieces.h"

#include "format/base/cursor.h"

/* Stands for pages that were not in memory. Zeros would read as the end of a stack. */
enum {
	UNREAD_BYTE = 0xff
};

void stack_pieces_deinit(struct stack_pieces *pieces)
{
	buffer_deinit(&pieces->stack);
	buffer_deinit(&pieces->runtime_data);
}

static void append(struct buffer *stack, const struct piece_header *header, const uint8_t *bytes)
{
	size_t gap = header->offset - stack->count;
	array_reserve(stack, gap + header->size);
	memset(stack->items + stack->count, UNREAD_BYTE, gap);
	stack->count += gap;
	buffer_put_bytes(stack, bytes, header->size);
}

bool stack_pieces_join(struct stack_pieces *pieces, struct perf_sample *sample)
{
	struct piece_header *header = &pieces->header;
	const void *start = cursor_bytes(&sample->raw, sizeof(*header));
	if (!start)
		return false;
	memcpy(header, start, sizeof(*header));
	const uint8_t *runtime_data = cursor_bytes(&sample->raw, header->runtime_size);
	const uint8_t *bytes = cursor_bytes(&sample->raw, header->size);
	/* Where the ring was full, the earlier sample has no last piece. */
	if (header->flags & PIECE_IS_FIRST) {
		pieces->stack.count = pieces->runtime_data.count = 0;
		pieces->is_open = true;
	}
	pieces->is_open &= !sample->raw.overrun && header->offset <= DEEPEST_STACK &&
			   (!header->size || header->offset >= pieces->stack.count);
	if (!pieces->is_open)
		return false;
	bool is_last = header->flags & PIECE_IS_LAST;
	bool is_alone = is_last && !header->offset && !pieces->stack.count;
	if (header->size && !is_alone)
		append(&pieces->stack, header, bytes);
	pieces->is_open = !is_last;
	sample->stack = is_alone ? bytes : pieces->stack.items;
	sample->stack_size = is_alone ? header->size : pieces->stack.count;
	buffer_put_bytes(&pieces->runtime_data, runtime_data, header->runtime_size);
	sample->runtime_data = pieces->runtime_data.items;
	sample->runtime_size = pieces->runtime_data.count;
	sample->weight = header->weight;
	sample->source = header->source;
	sample->is_by_cpu = header->flags & PIECE_IS_BY_CPU;
	return is_last;
}
