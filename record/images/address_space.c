#include "record/images/address_space.h"

#include <unistd.h>

#include "format/archive/types.h"
#include "format/base/identity.h"
#include "record/images/image_store.h"

static void insert(struct address_space *space, struct mapping mapping)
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

static bool is_as_a_loader_maps(const struct mapping *mapping)
{
	const struct code_layout layout = mapping->image->stored.layout;
	if (mapping->image->stored.kind != OPA_IMAGE_FILE)
		return mapping->image->stored.kind == OPA_IMAGE_VDSO;
	for (size_t i = 0; i < layout.count; i++) {
		uint64_t before = layout.ranges[i].file_offset - mapping->image_offset;
		if (before < (uint64_t)getpagesize() &&
		    before + layout.ranges[i].size <= mapping->end - mapping->start)
			return true;
	}
	return false;
}

void address_space_map(struct address_space *space, struct mapping mapping)
{
	space->has_loose_code |= !is_as_a_loader_maps(&mapping);
	insert(space, mapping);
}

static void keep_evicted(struct address_space *space, struct image *image)
{
	array_for_each(kept, &space->evicted)
		if (*kept == image)
			return;
	image_hold(image);
	array_push(&space->evicted, image);
}

void address_space_correct(struct address_space *space, struct mapping mapping)
{
	array_for_each(old, &space->mappings)
		if (old->start < mapping.end && mapping.start < old->end &&
		    old->image != mapping.image)
			keep_evicted(space, old->image);
	insert(space, mapping);
}

void address_space_copy(struct address_space *empty, const struct address_space *from)
{
	array_reserve(&empty->mappings, from->mappings.count);
	array_for_each(mapping, &from->mappings) {
		image_hold(mapping->image);
		/* What /proc has shown of the parent may have happened after the fork. */
		array_push(&empty->mappings, (struct mapping){.start = mapping->start,
							      .end = mapping->end,
							      .image_offset = mapping->image_offset,
							      .image = mapping->image,
							      .from_ns = mapping->from_ns});
	}
	empty->has_loose_code = from->has_loose_code;
}

void address_space_deinit(struct address_space *space)
{
	array_for_each(mapping, &space->mappings)
		image_release(mapping->image);
	array_deinit(&space->mappings);
	array_for_each(image, &space->evicted)
		image_release(*image);
	array_deinit(&space->evicted);
	maps_snapshot_deinit(&space->snapshot);
	*space = (struct address_space){0};
}

struct mapping *address_space_find(const struct address_space *space, uint64_t addr)
{
	size_t begun = array_count_up_to(&space->mappings, addr);
	struct mapping *mapping = begun ? &space->mappings.items[begun - 1] : NULL;
	return mapping_holds(mapping, addr) ? mapping : NULL;
}
