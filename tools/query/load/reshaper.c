#include "tools/query/load/reshaper.h"

#include "format/archive/types.h"
#include "tools/query/model/profile.h"

void reshaper_deinit(struct reshaper *reshaper)
{
	array_deinit(&reshaper->nodes);
	array_deinit(&reshaper->path);
}

static struct reshaped_node root_for(const struct reshaper *reshaper, uint32_t root)
{
	bool is_whole = root == (reshaper->choice == FRAMES_MANAGED ? OPA_UNWIND_NATIVE_CUT
								    : OPA_UNWIND_MANAGED_CUT);
	return (struct reshaped_node){root, is_whole ? OPA_UNWIND_WHOLE : root, true};
}

static struct reshaped_node reshaped(struct reshaper *reshaper, uint32_t node)
{
	return node < OPA_UNWIND_COUNT ? root_for(reshaper, node)
				       : *array_slot(&reshaper->nodes, node);
}

static struct reshaped_node reshape(struct reshaper *reshaper, uint32_t node)
{
	struct builder *builder = reshaper->builder;
	const struct stack_node stored = builder->profile->nodes.items[node];
	const struct stack_node caller = builder->profile->nodes.items[stored.parent];
	enum language language = stored.location->symbol->language;
	struct reshaped_node result = reshaped(reshaper, stored.parent);
	if (language == LANGUAGE_DIVIDER) {
		bool is_second =
			caller.location && caller.location->symbol->language == LANGUAGE_DIVIDER;
		uint32_t root = is_second ? OPA_UNWIND_MANAGED_CUT : OPA_UNWIND_WHOLE;
		return (struct reshaped_node){
			root, reshaper->choice >= FRAMES_NATIVE ? result.chosen : root, true};
	}
	if (language == LANGUAGE_PYTHON && caller.location &&
	    caller.location->image->stored.kind != OPA_IMAGE_JIT)
		result.all = reshaped(reshaper, caller.parent).all;
	result.all = builder_node(builder, result.all, stored.location->number);
	if (reshaper->choice == FRAMES_WITHOUT_PYTHON
		    ? language != LANGUAGE_PYTHON
		    : reshaper->choice ==
			      (language == LANGUAGE_NATIVE ? FRAMES_NATIVE : FRAMES_MANAGED))
		result.chosen = builder_node(builder, result.chosen, stored.location->number);
	return result;
}

uint32_t reshaper_apply(struct reshaper *reshaper, uint32_t node)
{
	const struct profile *profile = reshaper->builder->profile;
	for (uint32_t outer = node; !reshaped(reshaper, outer).is_done;
	     outer = profile->nodes.items[outer].parent)
		array_push(&reshaper->path, outer);
	while (reshaper->path.count) {
		uint32_t next = reshaper->path.items[--reshaper->path.count];
		struct reshaped_node result = reshape(reshaper, next);
		*array_slot(&reshaper->nodes, next) = result;
	}
	/* A stack with no frame of the chosen kind stays as it is. */
	struct reshaped_node result = reshaped(reshaper, node);
	if (result.chosen >= OPA_UNWIND_COUNT)
		return result.chosen;
	return result.all >= OPA_UNWIND_COUNT ? result.all : node;
}
