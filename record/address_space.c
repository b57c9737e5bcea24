#include "record/address_space.h"

void address_space_map(struct address_space *space, struct mapping mapping)
{
	size_t first = array_count_up_to(&space->mappings, mapping.start);
	if (first && space->mappings.items[first - 1].end > mapping.start)
		first--;
	size_t end = array_count_up_to(&space->mappings, mapping.end - 1);

	array_reserve(&space->mappings, 2);
	struct mapping *items = space->mappings.items;
	struct mapping pieces[3];
	size_t count = 0;
	if (first < end && items[first].start < mapping.start) {
		pieces[count] = items[first];
		pieces[count].end = mapping.start;
		image_hold(pieces[count++].image);
	}
	pieces[count++] = mapping;
	if (first < end && items[end - 1].end > mapping.end) {
		pieces[count] = items[end - 1];
		pieces[count].image_offset += mapping.end - pieces[count].start;
		pieces[count].start = mapping.end;
		image_hold(pieces[count++].image);
	}
	for (size_t i = first; i < end; i++)
		image_release(items[i].image);
	memmove(items + first + count, items + end, (space->mappings.count - end) * sizeof(*items));
	memcpy(items + first, pieces, count * sizeof(*items));
	space->mappings.count += count - (end - first);
}

void address_space_copy(struct address_space *empty, const struct address_space *from)
{
	array_reserve(&empty->mappings, from->mappings.count);
	array_for_each(mapping, &from->mappings) {
		image_hold(mapping->image);
		array_push(&empty->mappings, *mapping);
	}
}

void address_space_deinit(struct address_space *space)
{
	array_for_each(mapping, &space->mappings)
		image_release(mapping->image);
	array_deinit(&space->mappings);
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t addr)
{
	size_t begun = array_count_up_to(&space->mappings, addr);
	const struct mapping *mapping = begun ? &space->mappings.items[begun - 1] : NULL;
	return mapping_holds(mapping, addr) ? mapping : NULL;
}
