#include "agent/mtrace/stack_map.h"

#include "agent/mtrace/class_cursor.h"

/* The first two kinds have a short form, which adds a small offset delta to the kind. */
enum frame_kind {
	FRAME_SAME_SHORT = 0,
	FRAME_ONE_ITEM_SHORT = 64,
	FRAME_RESERVED = 128,
	FRAME_ONE_ITEM = 247,
	/* Below it, locals are dropped; above it, added. */
	FRAME_SAME = 251,
	FRAME_FULL = 255,
};

enum {
	SHORT_DELTA_LIMIT = 64,
	TYPE_OBJECT = 7,
	TYPE_UNINITIALIZED = 8,
};

struct frame_start {
	uint8_t long_kind;
	uint16_t delta;
};

static struct frame_start read_frame_start(struct cursor *table)
{
	uint8_t kind = cursor_u8(table);
	if (kind >= FRAME_RESERVED)
		return (struct frame_start){kind, cursor_be16(table)};
	return (struct frame_start){kind < FRAME_ONE_ITEM_SHORT ? FRAME_SAME : FRAME_ONE_ITEM,
				    kind % SHORT_DELTA_LIMIT};
}

static void put_frame_start(struct bytes *out, uint8_t long_kind, uint16_t delta)
{
	if (delta < SHORT_DELTA_LIMIT && long_kind == FRAME_SAME) {
		bytes_put_u8(out, (uint8_t)(FRAME_SAME_SHORT + delta));
	} else if (delta < SHORT_DELTA_LIMIT && long_kind == FRAME_ONE_ITEM) {
		bytes_put_u8(out, (uint8_t)(FRAME_ONE_ITEM_SHORT + delta));
	} else {
		bytes_put_u8(out, long_kind);
		bytes_put_be16(out, delta);
	}
}

static bool put_types(struct bytes *out, struct cursor *table, struct relocation *relocation,
		      int count)
{
	for (int i = 0; i < count; i++) {
		uint8_t tag = cursor_u8(table);
		if (tag > TYPE_UNINITIALIZED || table->overrun)
			return false;
		bytes_put_u8(out, tag);
		if (tag == TYPE_OBJECT)
			bytes_put_be16(out, cursor_be16(table));
		else if (tag == TYPE_UNINITIALIZED) /* named by the offset of its `new` */
			bytes_put_be16(out, relocate(relocation, cursor_be16(table)));
	}
	return true;
}

static bool put_counted_types(struct bytes *out, struct cursor *table,
			      struct relocation *relocation)
{
	uint16_t count = cursor_be16(table);
	bytes_put_be16(out, count);
	return put_types(out, table, relocation, count);
}

static bool put_frame_types(struct bytes *out, struct cursor *table, struct relocation *relocation,
			    uint8_t long_kind)
{
	if (long_kind < FRAME_ONE_ITEM)
		return false;
	if (long_kind == FRAME_ONE_ITEM)
		return put_types(out, table, relocation, 1);
	if (long_kind != FRAME_FULL)
		return put_types(out, table, relocation, long_kind - FRAME_SAME);
	bool are_locals_sound = put_counted_types(out, table, relocation);
	return are_locals_sound && put_counted_types(out, table, relocation);
}

bool stack_map_put_relocated(struct bytes *out, struct cursor *table, struct relocation *relocation)
{
	uint16_t count = cursor_be16(table);
	bytes_put_be16(out, count);
	/* A frame lies its delta, plus one, after the one before. */
	int64_t old_offset = -1, new_offset = -1;
	for (; count && !table->overrun; count--) {
		struct frame_start start = read_frame_start(table);
		int64_t previous = new_offset;
		old_offset += start.delta + 1;
		new_offset = relocate(relocation, old_offset);
		put_frame_start(out, start.long_kind, (uint16_t)(new_offset - previous - 1));
		if (!put_frame_types(out, table, relocation, start.long_kind))
			return false;
	}
	return true;
}
