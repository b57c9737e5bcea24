#include "tools/query/analysis/tree_builder.h"

#include "format/archive/types.h"
#include "tools/query/model/profile.h"

void tree_builder_deinit(struct tree_builder *builder)
{
	children_deinit(&builder->placed);
	array_deinit(&builder->frames);
}

uint32_t tree_builder_place(struct tree_builder *builder, uint32_t group, uint32_t stack)
{
	const struct profile *profile = builder->view->profile;
	struct shown_frames *frames = &builder->frames;
	uint32_t node = 0;
	for (; stack >= OPA_UNWIND_COUNT; stack = profile->nodes.items[stack].parent) {
		node = children_find(&builder->placed, stack, group);
		if (node)
			break;
		stack_frames_add(frames, profile, stack, builder->view->attribution);
	}
	if (!node)
		node = builder->add_root(builder->context, group, opa_stack_is_truncated(stack));
	while (frames->count) {
		struct shown_frame frame = frames->items[--frames->count];
		node = builder->add_frame(builder->context, node, frame);
		if (!frames->count || array_last(frames)->node != frame.node)
			children_add(&builder->placed, frame.node, group, node);
	}
	return node;
}

uint32_t tree_builder_extend(struct tree_builder *builder, uint32_t parent, uint32_t stack)
{
	struct shown_frames *frames = &builder->frames;
	stack_frames_add(frames, builder->view->profile, stack, builder->view->attribution);
	while (frames->count)
		parent = builder->add_frame(builder->context, parent,
					    frames->items[--frames->count]);
	return parent;
}
