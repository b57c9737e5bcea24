/*
 * Grows a tree from a view's stacks, with a node for each frame that is shown. What a node holds is
 * up to the caller. Stacks that share their callers share the work for those.
 */
#ifndef OPKIT_ANALYSIS_TREE_BUILDER_H
#define OPKIT_ANALYSIS_TREE_BUILDER_H

#include "format/base/children.h"
#include "tools/query/analysis/view.h"
#include "tools/query/model/stack_frames.h"

/* Set the first four members, and zero the rest. The caller's nodes count from 1. */
struct tree_builder {
	const struct view *view;
	void *context;
	/* Each returns the caller's node, which it makes if that is new. */
	uint32_t (*add_root)(void *context, uint32_t group, bool is_truncated);
	uint32_t (*add_frame)(void *context, uint32_t parent, struct shown_frame frame);

	struct children placed; /* by the profile's node and the group */
	struct shown_frames frames;
};

void tree_builder_deinit(struct tree_builder *builder);

/* Returns the node at which the stack ends. Each group, such as a process, has roots of its own. */
uint32_t tree_builder_place(struct tree_builder *builder, uint32_t group, uint32_t stack);
/* Adds only the frames of the stack's innermost location, under any node. */
uint32_t tree_builder_extend(struct tree_builder *builder, uint32_t parent, uint32_t stack);

#endif
