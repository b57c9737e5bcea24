#include "tools/opview/stacks.h"

#include "format/archive/types.h"
#include "tools/opview/functions.h"
#include "tools/opview/recursion.h"
#include "tools/query/analysis/matching.h"
#include "tools/query/analysis/tree_builder.h"
#include "tools/query/analysis/view.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/stack_frames.h"

/* For one side. */
struct grower {
	struct stacks *stacks;
	const struct side *side;
	const struct listings *listings;
	struct detail detail;
	bool is_new_side, is_at_leaf;
	struct tree_builder builder; /* its groups are the processes' functions */
	uint16_t *depth_of_stack;
	struct folder folder;
	struct map folded_by_process_and_stack;
	/* One more than the number of each frame of each location, as a caller and as a leaf. */
	struct id_list first_of_location, known_frames;
	struct id_list step_keys; /* by location; likewise plus one */
};

static uint32_t child_with_frame(struct stacks *stacks, uint32_t parent, uint32_t frame)
{
	uint32_t node = children_find(&stacks->node_by_frame, parent, frame);
	if (!node) {
		node = (uint32_t)stacks->nodes.count;
		array_push(&stacks->nodes, (struct stack){parent, frame});
		children_add(&stacks->node_by_frame, parent, frame, node);
	}
	return node;
}

static uint32_t child(struct stacks *stacks, uint32_t parent, struct stack_frame frame)
{
	return child_with_frame(stacks, parent, intern(&stacks->frames, &frame, sizeof(frame)));
}

static uint32_t number_frame(const struct grower *grower, struct shown_frame shown)
{
	const struct listings *listings = grower->listings;
	const struct location *location = shown.location;
	const struct frame *from = shown_frame_of(shown);
	struct stack_frame frame = {
		.function = grower->side->function_of_symbol[from->symbol->number],
		.kind = shown.index + 1 < location->frame_count ? KIND_INLINED
								: location_kind(location)};
	bool has_places =
		grower->is_new_side && (grower->is_at_leaf || !grower->detail.lacks_call_places);
	if (has_places)
		frame.line =
			(uint32_t)map_get(&listings->line_place_by_frame, (uintptr_t)from).number;
	if (has_places &&
	    shown.index == location_innermost(location, grower->side->view.attribution))
		frame.instruction =
			(uint32_t)map_get(&listings->code_place_by_location, location->number)
				.number;
	return intern(&grower->stacks->frames, &frame, sizeof(frame));
}

static uint32_t add_frame(void *context, uint32_t parent, struct shown_frame shown)
{
	struct grower *grower = context;
	uint32_t *first = array_slot(&grower->first_of_location, shown.location->number);
	if (!*first) {
		*first = (uint32_t)grower->known_frames.count + 1;
		(void)array_slot(&grower->known_frames, *first + 2 * shown.location->frame_count);
	}
	uint32_t *known =
		&grower->known_frames.items[*first + 2 * shown.index + grower->is_at_leaf];
	if (!*known)
		*known = number_frame(grower, shown) + 1;
	return child_with_frame(grower->stacks, parent, *known - 1);
}

static uint32_t add_root(void *context, uint32_t process, bool is_truncated)
{
	struct stacks *stacks = ((struct grower *)context)->stacks;
	uint32_t node = child(stacks, 0, (struct stack_frame){process, KIND_PROCESS, 0, 0});
	return is_truncated ? child(stacks, node,
				    (struct stack_frame){FUNCTION_TRUNCATED, KIND_GAP, 0, 0})
			    : node;
}

/* Calls from one function are alike, unless a listing or inlining tells them apart. */
static uint32_t step_key(const struct grower *grower, const struct location *location)
{
	const struct listings *listings = grower->listings;
	bool has_place =
		!grower->detail.lacks_call_places &&
		(map_get(&listings->code_place_by_location, location->number).number ||
		 map_get(&listings->line_place_by_frame, (uintptr_t)location->frames).number);
	return has_place || location->frame_count > 1 ? 2 * location->number
						      : 2 * location->symbol->number + 1;
}

static struct step step_of(struct grower *grower, uint32_t stack)
{
	const struct location *location = grower->side->view.profile->nodes.items[stack].location;
	uint32_t *key = array_slot(&grower->step_keys, location->number);
	if (!*key)
		*key = step_key(grower, location) + 1;
	return (struct step){*key - 1, stack};
}

static uint32_t place_folded(struct grower *grower, uint32_t process, uint32_t stack)
{
	const struct stack_node *nodes = grower->side->view.profile->nodes.items;
	uint64_t key = map_pair(process, stack);
	uint32_t node = (uint32_t)map_get(&grower->folded_by_process_and_stack, key).number;
	if (node)
		return node;
	struct folder *folder = &grower->folder;
	size_t count = grower->depth_of_stack[stack] - grower->detail.folded_depth;
	array_reserve(&folder->steps, count);
	folder->steps.count = count;
	for (size_t i = count; i-- > 0; stack = nodes[stack].parent)
		folder->steps.items[i] = step_of(grower, stack);
	folder_fold(folder);
	grower->stacks->has_folded |= folder->steps.count < count;
	node = tree_builder_place(&grower->builder, process, stack);
	array_for_each(step, &folder->steps)
		node = tree_builder_extend(&grower->builder, node, step->stack);
	map_put_number(&grower->folded_by_process_and_stack, key, node);
	return node;
}

static uint32_t place_sample(struct grower *grower, uint32_t process, uint32_t leaf)
{
	uint32_t callers = grower->side->view.profile->nodes.items[leaf].parent;
	uint32_t depth = grower->detail.folded_depth;
	grower->is_at_leaf = false;
	uint32_t node = depth && grower->depth_of_stack[callers] > depth
				? place_folded(grower, process, callers)
				: tree_builder_place(&grower->builder, process, callers);
	grower->is_at_leaf = true;
	return tree_builder_extend(&grower->builder, node, leaf);
}

/* The caller frees it. */
static uint16_t *measure_depths(const struct profile *profile)
{
	uint16_t *depths = mem_zeroed(profile->nodes.count, sizeof(*depths));
	for (size_t i = OPA_UNWIND_COUNT; i < profile->nodes.count; i++)
		depths[i] = (uint16_t)(depths[profile->nodes.items[i].parent] + 1);
	return depths;
}

void stacks_fill(struct stacks *stacks, const struct model *model, const struct listings *listings,
		 struct detail detail)
{
	struct grower growers[SIDES] = {0};
	for (int side = 0; side < SIDES; side++) {
		const struct view *view = &model->sides[side].view;
		growers[side] = (struct grower){
			stacks,
			&model->sides[side],
			listings,
			detail,
			side == NEW,
			.builder = {view, &growers[side], add_root, .add_frame = add_frame},
			.depth_of_stack =
				side < model->first_side ? NULL : measure_depths(view->profile)};
	}
	const struct stack_frame top = {FUNCTION_ALL, KIND_PROCESS, 0, 0};
	array_push(&stacks->nodes, (struct stack){0, intern(&stacks->frames, &top, sizeof(top))});
	stacks->node_of_sample = mem_zeroed(model->samples.count, sizeof(uint32_t));
	for (size_t i = 0; i < model->samples.count; i++) {
		const struct sample *sample = &model->samples.items[i];
		const struct track *track = &model->tracks.items[sample->track];
		stacks->node_of_sample[i] =
			place_sample(&growers[track->side], track->process, sample->node);
	}
	for (struct grower *grower = growers; grower < growers + SIDES; grower++) {
		tree_builder_deinit(&grower->builder);
		free(grower->depth_of_stack);
		folder_deinit(&grower->folder);
		array_deinit(&grower->first_of_location);
		array_deinit(&grower->known_frames);
		array_deinit(&grower->step_keys);
		map_deinit(&grower->folded_by_process_and_stack);
	}
}

void stacks_deinit(struct stacks *stacks)
{
	interner_deinit(&stacks->frames);
	array_deinit(&stacks->nodes);
	children_deinit(&stacks->node_by_frame);
	free(stacks->node_of_sample);
	*stacks = (struct stacks){0};
}

uint32_t *stacks_count_samples(const struct stacks *stacks, const struct model *model)
{
	uint32_t *counts = mem_zeroed(stacks->nodes.count, sizeof(*counts));
	for (size_t i = 0; i < model->samples.count; i++)
		counts[stacks->node_of_sample[i]]++;
	for (size_t node = stacks->nodes.count; node-- > 1;)
		counts[stacks->nodes.items[node].parent] += counts[node];
	return counts;
}

/* For each node, the nearest one at or above it that stays. The caller frees it. */
static uint32_t *find_anchors(const struct stacks *stacks, const struct model *model,
			      uint32_t least)
{
	uint32_t *anchors = stacks_count_samples(stacks, model);
	for (uint32_t node = 0; node < stacks->nodes.count; node++) {
		struct stack_frame frame = stacks_frame(stacks, node);
		bool stays = anchors[node] >= least || frame.kind == KIND_PROCESS ||
			     frame.function == FUNCTION_TRUNCATED;
		anchors[node] = stays ? node : anchors[stacks->nodes.items[node].parent];
	}
	return anchors;
}

void stacks_prune(struct stacks *stacks, const struct model *model, uint32_t least)
{
	AUTO_FREE uint32_t *anchors = find_anchors(stacks, model, least);
	AUTO(id_list_deinit) struct id_list leaf = {0};
	for (size_t i = 0; i < model->samples.count; i++) {
		uint32_t node = stacks->node_of_sample[i];
		leaf.count = 0;
		for (bool is_inlined = true; is_inlined; node = stacks->nodes.items[node].parent) {
			array_push(&leaf, stacks->nodes.items[node].frame);
			is_inlined = stacks_frame(stacks, node).kind == KIND_INLINED;
		}
		if (anchors[node] == node)
			continue;
		node = child(stacks, anchors[node],
			     (struct stack_frame){FUNCTION_PRUNED, KIND_GAP, 0, 0});
		while (leaf.count)
			node = child_with_frame(stacks, node, leaf.items[--leaf.count]);
		stacks->node_of_sample[i] = node;
	}
}
