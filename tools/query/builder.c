#include "tools/query/builder.h"

#include "format/base/buffer.h"
#include "format/base/text.h"

enum {
	MERGED_JIT_SHIFT = 44
};

void builder_init(struct builder *builder, struct profile *profile, unsigned needs)
{
	*builder =
		(struct builder){.profile = profile, .jit = {.profile = profile, .needs = needs}};
	for (unsigned ending = 0; ending < OPA_ENDING_COUNT; ending++)
		array_push(&profile->nodes, (struct stack_node){.ending = (uint8_t)ending});
}

void builder_deinit(struct builder *builder)
{
	interner_deinit(&builder->event_keys);
	interner_deinit(&builder->image_keys);
	interner_deinit(&builder->class_keys);
	interner_deinit(&builder->context_keys);
	interner_deinit(&builder->process_names);
	interner_deinit(&builder->merged_jit_keys);
	interner_deinit(&builder->arc_keys);
	children_deinit(&builder->node_by_location);
	children_deinit(&builder->cell_by_context);
	jit_builder_deinit(&builder->jit);
}

static const char *printable(struct profile *profile, const char *text)
{
	return arena_take(&profile->arena, text_printable(text));
}

/* Recordings of one event at different periods add up, by their weights. */
struct event *builder_event(struct builder *builder, const struct opa_event *stored)
{
	struct profile *profile = builder->profile;
	AUTO(buffer_deinit) struct buffer key = {0};
	buffer_put_string(&key, stored->name);
	if (!(profile->query->merged & BY_UNIT_MASK))
		buffer_put_varint(&key, stored->unit_mask);
	uint32_t number = intern(&builder->event_keys, key.items, key.count);
	if (number == profile->events.count) {
		struct event *event = arena_zeroed(&profile->arena, sizeof(*event));
		event->number = number;
		event->stored = *stored;
		event->stored.name = printable(profile, stored->name);
		event->stored.description = printable(profile, stored->description);
		event->stored.weight_unit = printable(profile, stored->weight_unit);
		array_push(&profile->events, event);
	}
	return profile->events.items[number];
}

static struct image *add_image(struct profile *profile, const struct opa_image *stored)
{
	struct arena *arena = &profile->arena;
	struct image *image = arena_zeroed(arena, sizeof(*image));
	image->number = (uint32_t)profile->images.count;
	image->stored = *stored;
	image->stored.path = arena_strdup(arena, stored->path);
	image->stored.problem = arena_strdup(arena, stored->problem);
	image->stored.layout.ranges = arena_copy(arena, stored->layout.ranges,
						 stored->layout.count * sizeof(struct code_range));
	image->stored.contents = arena_copy(arena, stored->contents, stored->contents_size);
	image->long_name = printable(profile, stored->path);
	image->name =
		image->long_name[0] == '/' ? path_base_name(image->long_name) : image->long_name;
	if (profile->tree && stored->kind == OPA_IMAGE_FILE) {
		AUTO_FREE char *in_tree = mem_printf("%s%s", profile->tree, stored->path);
		image->long_name = printable(profile, in_tree);
	}
	image->unknown_code = profile_add_symbol(profile, image, "");
	array_push(&profile->images, image);
	return image;
}

static struct image *find_image(struct builder *builder, const struct opa_recording *recording,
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
	uint32_t number = intern(&builder->image_keys, key.items, key.count);
	struct profile *profile = builder->profile;
	return number < profile->images.count ? profile->images.items[number]
					      : add_image(profile, stored);
}

struct placed_image builder_image(struct builder *builder, const struct opa_recording *recording,
				  const struct opa_image *stored)
{
	if (stored->kind != OPA_IMAGE_JIT || !(builder->profile->query->merged & BY_TGID) ||
	    !text_ends_with(stored->path, ".jo"))
		return (struct placed_image){find_image(builder, recording, stored), 0};
	struct opa_image merged = *stored;
	merged.path = "all.jo";
	merged.identity = (struct identity){0};
	uint64_t number =
		intern(&builder->merged_jit_keys, &stored->identity, sizeof(stored->identity));
	return (struct placed_image){find_image(builder, recording, &merged),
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
		location->symbol = profile_function(profile, image, function->start, function->size,
						    function->name);
	return location;
}

uint32_t builder_node(struct builder *builder, uint32_t parent, uint32_t location)
{
	struct profile *profile = builder->profile;
	uint32_t number = children_find(&builder->node_by_location, parent, location);
	if (!number) {
		number = (uint32_t)profile->nodes.count;
		struct stack_node node = {profile->locations.items[location], parent,
					  profile->nodes.items[parent].ending};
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
				     sample_class.tid, sample_class.cpu};
	uint32_t class_number = intern(&builder->class_keys, class_key, sizeof(class_key));
	if (class_number == profile->classes.count)
		array_push(&profile->classes, sample_class);
	const uint32_t key[] = {
		class_number, application ? application->number + 1 : 0,
		process_name ? intern(&builder->process_names, process_name, strlen(process_name))
			     : 0};
	uint32_t number = intern(&builder->context_keys, key, sizeof(key));
	if (number == profile->contexts.count)
		array_push(
			&profile->contexts,
			(struct context){class_number, application,
					 process_name ? printable(profile, process_name) : NULL});
	return number;
}

void builder_count(struct builder *builder, uint32_t context, uint32_t node, uint64_t weight)
{
	struct profile *profile = builder->profile;
	uint32_t number = children_find(&builder->cell_by_context, node, context);
	if (!number) {
		array_push(&profile->cells, (struct cell){.context = context, .node = node});
		number = (uint32_t)profile->cells.count;
		children_add(&builder->cell_by_context, node, context, number);
	}
	cost_add(&profile->cells.items[number - 1].cost, (struct cost){1, weight});
}

void builder_count_arc(struct builder *builder, const struct arc *arc)
{
	struct profile *profile = builder->profile;
	const uint32_t key[] = {arc->context, arc->caller->number, arc->callee->number};
	uint32_t number = intern(&builder->arc_keys, key, sizeof(key));
	if (number == profile->arcs.count)
		array_push(&profile->arcs, *arc);
	else
		cost_add(&profile->arcs.items[number].cost, arc->cost);
}
