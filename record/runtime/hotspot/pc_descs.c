#include "record/runtime/hotspot/pc_descs.h"

enum {
	PC_DESC_SIZE = 16
};

static struct pc_desc pc_desc_at(struct cursor pcs, size_t index)
{
	if (index >= pcs.left / PC_DESC_SIZE)
		return (struct pc_desc){0};
	struct cursor c = cursor_over(pcs.next + index * PC_DESC_SIZE, PC_DESC_SIZE);
	struct pc_desc desc = {.offset = (int32_t)cursor_u32(&c)};
	desc.scope = cursor_u32(&c);
	return desc;
}

struct pc_desc pc_desc_after(struct cursor pcs, uint64_t offset)
{
	size_t low = 0;
	for (size_t high = pcs.left / PC_DESC_SIZE; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (pc_desc_at(pcs, middle).offset <= (int64_t)offset)
			low = middle + 1;
		else
			high = middle;
	}
	return pc_desc_at(pcs, low);
}

uint64_t pc_descs_exact_size(struct cursor pcs, struct cursor oop_map_pairs)
{
	uint64_t size = 0;
	for (size_t i = 0; i < pcs.left / PC_DESC_SIZE; i++) {
		struct pc_desc desc = pc_desc_at(pcs, i);
		struct cursor rest = oop_map_pairs;
		struct cursor pair = cursor_slice(&rest, OOP_MAP_PAIR_SIZE);
		if (!rest.overrun && cursor_u32(&pair) == desc.offset)
			oop_map_pairs = rest;
		else if (desc.scope && desc.offset > 0)
			size = (uint64_t)desc.offset;
	}
	/* An oop map without a PcDesc shows that one table was torn, or is not what we think. */
	return oop_map_pairs.left || oop_map_pairs.overrun ? 0 : size;
}
