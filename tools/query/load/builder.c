#include "tools/query/load/builder.h"

#include "format/base/buffer.h"
#include "format/base/identity.h"
#include "format/base/text.h"
#include "format/elf/fingerprint.h"
#include "tools/query/spec/options.h"

enum {
	MERGED_JIT_SHIFT = 44
};

void builder_init(struct builder *builder, struct profile *profile, unsigned merged, unsigned needs)
{
	*builder = (struct builder){
		.profile = profile, .merged = merged, .jit = {.profile = profile, .needs = needs}};
	for (unsigned unwind_status = 0; unwind_status < OPA_UNWIND_COUNT; unwind_status++)
		array_push(&profile->nodes,
			   (struct stack_node){.unwind_status = (uint8_t)unwind_status});
}

void builder_deinit(struct builder *builder)
{
	interner_deinit(&builder->event_keys);
	interner_deinit(&builder->image_keys);
	array_deinit(&builder->events);
	array_deinit(&builder->placements);
	interner_deinit(&builder->class_keys);
	interner_deinit(&builder->context_keys);
	interner_deinit(&builder->process_names);
	interner_deinit(&builder->merged_jit_keys);
	children_deinit(&builder->node_by_location);
	children_deinit(&builder->cell_by_context);
	jit_builder_deinit(&builder->jit);
}

/* Recordings of one event at different periods add up, by their weights. */
uint32_t builder_event_number(struct builder *builder, const struct opa_event *stored,
			      uint32_t rank)
{
	AUTO(buffer_deinit) struct buffer key = {0};
	buffer_put_string(&key, stored->name);
	buffer_put_varint(&key, rank);
	if (!(builder->merged & BY_UNIT_MASK))
		buffer_put_varint(&key, stored->unit_mask);
	return intern(&builder->event_keys, key.items, key.count);
}

struct event *builder_event(struct builder *builder, uint32_t number,
			    const struct opa_event *stored)
{
	struct profile *profile = builder->profile;
	struct known_event *known = array_slot(&builder->events, number);
	if (!known->event) {
		struct event *event = known->event = arena_zeroed(&profile->arena, sizeof(*event));
		event->number = (uint32_t)profile->events.count;
		event->stored = *stored;
		event->label = event->stored.name = arena_printable(&profile->arena, stored->name);
		event->stored.description = arena_printable(&profile->arena, stored->description);
		event->stored.weight_unit = arena_printable(&profile->arena, stored->weight_unit);
		array_push(&profile->events, event);
	}
	return known->event;
}

void builder_count_run(struct builder *builder, uint32_t event_number, uint64_t covered_ns)
{
	struct event *event = array_slot(&builder->events, event_number)->event;
	if (!event)
		return;
	event->runs++;
	event->covered_ns += covered_ns;
}

static bool layouts_are_equal(struct code_layout a, struct code_layout b)
{
	return a.count == b.count && memcmp(a.ranges, b.ranges, a.count * sizeof(*a.ranges)) == 0;
}

/* False unless one distance takes all of the code in `from` to its offsets in `to`. */
static bool find_shift(struct code_layout from, struct code_layout to, uint64_t *ret)
{
	for (size_t i = 0; i < from.count; i++) {
		const struct code_range *range = &from.ranges[i];
		uint64_t offset, end = range->elf_addr + range->size;
		if (!code_layout_to_offset(to, range->elf_addr, &offset) ||
		    code_layout_clip(to, range->elf_addr, end) != end ||
		    (i && offset - range->file_offset != *ret))
			return false;
		*ret = offset - range->file_offset;
	}
	return true;
}

/* strip and patchelf move segments within the file, and keep its build-id. */
static struct placed_image place_copy(struct profile *profile, struct image *first,
				      const struct opa_image *stored)
{
	if (!first->stored.layout.count)
		profile_set_layout(profile, first, stored->layout);
	uint64_t shift = 0;
	if (layouts_are_equal(stored->layout, first->stored.layout) ||
	    find_shift(stored->layout, first->stored.layout, &shift))
		return (struct placed_image){first, shift};
	return (struct placed_image){profile_add_image(profile, stored), 0};
}

static struct placed_image *placement_of(struct builder *builder, const struct buffer *key)
{
	uint32_t number = intern(&builder->image_keys, key->items, key->count);
	return array_slot(&builder->placements, number);
}

static struct placed_image find_image(struct builder *builder,
				      const struct opa_recording *recording,
				      const struct opa_image *stored)
{
	AUTO(buffer_deinit) struct buffer key = {0};
	buffer_put_string(&key, stored->path);
	buffer_put_string(&key, stored->problem);
	buffer_put_bytes(&key, &stored->identity, sizeof(stored->identity));
	/* With no identity to go by, one kernel's offsets mean nothing in another. */
	if (stored->identity.kind == IDENTITY_NONE &&
	    (stored->kind == OPA_IMAGE_KERNEL || stored->kind == OPA_IMAGE_MODULE)) {
		buffer_put_string(&key, recording->kernel_release);
		buffer_put_string(&key, recording->host);
	}
	struct placed_image *placed = placement_of(builder, &key);
	if (placed->image &&
	    fingerprints_differ(placed->image->stored.fingerprint, stored->fingerprint)) {
		buffer_put_varint(&key, stored->fingerprint);
		placed = placement_of(builder, &key);
	}
	if (!placed->image)
		placed->image = profile_add_image(builder->profile, stored);
	if (stored->kind != OPA_IMAGE_FILE || stored->identity.kind == IDENTITY_NONE ||
	    !stored->layout.count)
		return *placed;
	struct image *first = placed->image;
	buffer_put_bytes(&key, stored->layout.ranges,
			 stored->layout.count * sizeof(struct code_range));
	placed = placement_of(builder, &key);
	if (!placed->image)
		*placed = place_copy(builder->profile, first, stored);
	return *placed;
}

struct placed_image builder_image(struct builder *builder, const struct opa_recording *recording,
				  const struct opa_image *stored)
{
	if (stored->kind != OPA_IMAGE_JIT || !(builder->merged & BY_TGID) ||
	    !text_ends_with(stored->path, ".jo"))
		return find_image(builder, recording, stored);
	struct opa_image merged = *stored;
	merged.path = "all.jo";
	merged.identity = (struct identity){0};
	uint64_t number =
		intern(&builder->merged_jit_keys, &stored->identity, sizeof(stored->identity));
	return (struct placed_image){find_image(builder, recording, &merged).image,
				     number << MERGED_JIT_SHIFT};
}

struct location *builder_location(struct builder *builder, struct placed_image placed,
				  const struct opa_frame *frame)
{
	struct image *image = placed.image;
	uint64_t offset = placed.base + frame->offset;
	struct profile *profile = builder->profile;
	struct location *location = map_get(&image->location_by_offset, offset).pointer;
	if (location && builder->is_finished)
		return location;
	if (!location) {
		location = arena_zeroed(&profile->arena, sizeof(*location));
		*location = (struct location){.number = (uint32_t)profile->locations.count,
					      .image = image,
					      .offset = offset,
					      .symbol = image->unknown_code};
		array_push(&profile->locations, location);
		map_put_pointer(&image->location_by_offset, offset, location);
	}
	const struct opa_function *function = frame->function;
	if (image->stored.kind == OPA_IMAGE_JIT) {
		if (!location->compilation && function->size)
			jit_builder_fill(&builder->jit, location, frame);
		jit_builder_take_code(&builder->jit, location, function);
		return location;
	}
	if (!*location->symbol->raw_name && function->size)
		location->symbol = profile_function(profile, image, placed.base + function->start,
						    function->size, function->name);
	if (function->folded && !location->symbol->folded && location->symbol->size)
		location->symbol->folded = arena_strdup(&profile->arena, function->folded);
	return location;
}

uint32_t builder_node(struct builder *builder, uint32_t parent, uint32_t location)
{
	struct profile *profile = builder->profile;
	uint32_t number = children_find(&builder->node_by_location, parent, location);
	if (!number) {
		number = (uint32_t)profile->nodes.count;
		struct stack_node node = {profile->locations.items[location], parent,
					  profile->nodes.items[parent].unwind_status, false};
		array_push(&profile->nodes, node);
		children_add(&builder->node_by_location, parent, location, number);
	}
	return number;
}

uint32_t builder_context(struct builder *builder, struct sample_class sample_class,
			 struct image *application, const char *process_name)
{
	struct profile *profile = builder->profile;
	const int64_t class_key[] = {sample_class.event->number, sample_class.tgid,
				     sample_class.tid, sample_class.cpu, sample_class.state};
	uint32_t class_number = intern(&builder->class_keys, class_key, sizeof(class_key));
	if (class_number == profile->classes.count)
		array_push(&profile->classes, sample_class);
	const uint32_t key[] = {
		class_number, application ? application->number + 1 : 0,
		process_name ? intern(&builder->process_names, process_name, strlen(process_name))
			     : 0};
	uint32_t number = intern(&builder->context_keys, key, sizeof(key));
	if (number == profile->contexts.count)
		array_push(&profile->contexts,
			   (struct context){class_number, application,
					    process_name
						    ? arena_printable(&profile->arena, process_name)
						    : NULL});
	return number;
}

uint32_t builder_count(struct builder *builder, uint32_t context, uint32_t node, struct cost cost)
{
	struct profile *profile = builder->profile;
	uint32_t number = children_find(&builder->cell_by_context, node, context);
	if (!number) {
		array_push(&profile->cells, (struct cell){.context = context, .node = node});
		number = (uint32_t)profile->cells.count;
		children_add(&builder->cell_by_context, node, context, number);
	}
	cost_add(&profile->cells.items[number - 1].cost, cost);
	return number - 1;
}
