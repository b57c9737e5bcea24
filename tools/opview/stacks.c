#include "tools/opview/stacks.h"

#include "format/archive/types.h"
#include "tools/opview/functions.h"
#include "tools/opview/recursion.h"
#include "tools/query/filters.h"
#include "tools/query/matching.h"
#include "tools/query/profile.h"

struct grower {
	struct stacks *stacks;
	const struct model *model;
	const struct listings *listings;
	struct detail detail;
	uint16_t *depth_of_stack[SIDES];
	struct folder folder;
	struct map node_by_process_and_stack[SIDES];
	struct id_list unplaced;
};

static uint32_t child_with_frame(struct stacks *stacks, uint32_t parent, uint32_t frame)
{
	uint64_t key = map_pair(parent, frame);
	uint64_t node = map_get(&stacks->node_by_parent_and_frame, key).number;
	if (!node) {
		node = stacks->nodes.count;
		array_push(&stacks->nodes, (struct stack){parent, frame});
		map_put_number(&stacks->node_by_parent_and_frame, key, node);
	}
	return (uint32_t)node;
}

static uint32_t child(struct stacks *stacks, uint32_t parent, struct stack_frame frame)
{
	return child_with_frame(stacks, parent, intern(&stacks->frames, &frame, sizeof(frame)));
}

static uint32_t place_location(struct grower *grower, int side, uint32_t node,
			       const struct location *location, bool is_leaf)
{
	const struct listings *listings = grower->listings;
	bool has_places = side == NEW && (is_leaf || !grower->detail.lacks_call_places);
	size_t innermost = location_innermost(location, grower->model->charging);
	for (size_t i = location->frame_count; i-- > innermost;) {
		const struct frame *from = &location->frames[i];
		struct stack_frame frame = {
			.function =
				grower->model->sides[side].function_of_symbol[from->symbol->number],
			.kind = i + 1 < location->frame_count ? KIND_INLINED
							      : location_kind(location)};
		if (has_places)
			frame.line =
				(uint32_t)map_get(&listings->line_place_by_frame, (uintptr_t)from)
					.number;
		if (has_places && i == innermost)
			frame.instruction = (uint32_t)map_get(&listings->code_place_by_location,
							      location->number)
						    .number;
		node = child(grower->stacks, node, frame);
	}
	return node;
}

static uint32_t place_root(struct stacks *stacks, const struct track *track,
			   enum opa_unwind_status unwind_status)
{
	uint32_t node = child(stacks, 0, (struct stack_frame){track->process, KIND_PROCESS, 0, 0});
	return opa_stack_is_truncated(unwind_status)
		       ? child(stacks, node,
			       (struct stack_frame){FUNCTION_TRUNCATED, KIND_GAP, 0, 0})
		       : node;
}

static uint32_t place_callers(struct grower *grower, const struct track *track, uint32_t stack)
{
	const struct stack_node *nodes = grower->model->sides[track->side].profile.nodes.items;
	struct map *placed = &grower->node_by_process_and_stack[track->side];
	uint32_t node = 0;
	for (; stack >= OPA_UNWIND_COUNT; stack = nodes[stack].parent) {
		node = (uint32_t)map_get(placed, map_pair(track->process, stack)).number;
		if (node)
			break;
		array_push(&grower->unplaced, stack);
	}
	if (!node)
		node = place_root(grower->stacks, track, stack);
	while (grower->unplaced.count) {
		stack = grower->unplaced.items[--grower->unplaced.count];
		node = place_location(grower, track->side, node, nodes[stack].location, false);
		map_put_number(placed, map_pair(track->process, stack), node);
	}
	return node;
}

/* Calls from one function are alike, unless a listing or inlining tells them apart. */
static struct step step_of(const struct grower *grower, const struct location *location)
{
	const struct listings *listings = grower->listings;
	bool has_place =
		!grower->detail.lacks_call_places &&
		(map_get(&listings->code_place_by_location, location->number).number ||
		 map_get(&listings->line_place_by_frame, (uintptr_t)location->frames).number);
	return (struct step){has_place || location->frame_count > 1
				     ? 2 * location->number
				     : 2 * location->symbol->number + 1,
			     location};
}

static uint32_t place_folded(struct grower *grower, const struct track *track, uint32_t stack)
{
	const struct stack_node *nodes = grower->model->sides[track->side].profile.nodes.items;
	struct map *placed = &grower->node_by_process_and_stack[track->side];
	uint64_t key = map_pair(track->process, stack);
	uint32_t node = (uint32_t)map_get(placed, key).number;
	if (node)
		return node;
	struct folder *folder = &grower->folder;
	size_t count = grower->depth_of_stack[track->side][stack] - grower->detail.folded_depth;
	array_reserve(&folder->steps, count);
	folder->steps.count = count;
	for (size_t i = count; i-- > 0; stack = nodes[stack].parent)
		folder->steps.items[i] = step_of(grower, nodes[stack].location);
	folder_fold(folder);
	grower->stacks->has_folded |= folder->steps.count < count;
	node = place_callers(grower, track, stack);
	array_for_each(step, &folder->steps)
		node = place_location(grower, track->side, node, step->location, false);
	map_put_number(placed, key, node);
	return node;
}

static uint32_t place_sample(struct grower *grower, const struct sample *sample)
{
	const struct track *track = &grower->model->tracks.items[sample->track];
	const struct stack_node *leaf =
		&grower->model->sides[track->side].profile.nodes.items[sample->node];
	uint32_t depth = grower->detail.folded_depth;
	uint32_t callers = depth && grower->depth_of_stack[track->side][leaf->parent] > depth
				   ? place_folded(grower, track, leaf->parent)
				   : place_callers(grower, track, leaf->parent);
	return place_location(grower, track->side, callers, leaf->location, true);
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
	struct grower grower = {
		.stacks = stacks, .model = model, .listings = listings, .detail = detail};
	for (int side = model->first_side; side < SIDES; side++)
		grower.depth_of_stack[side] = measure_depths(&model->sides[side].profile);
	const struct stack_frame top = {FUNCTION_ALL, KIND_PROCESS, 0, 0};
	array_push(&stacks->nodes, (struct stack){0, intern(&stacks->frames, &top, sizeof(top))});
	stacks->node_of_sample = mem_zeroed(model->samples.count, sizeof(uint32_t));
	for (size_t i = 0; i < model->samples.count; i++)
		stacks->node_of_sample[i] = place_sample(&grower, &model->samples.items[i]);
	for (int side = 0; side < SIDES; side++) {
		map_deinit(&grower.node_by_process_and_stack[side]);
		free(grower.depth_of_stack[side]);
	}
	folder_deinit(&grower.folder);
	array_deinit(&grower.unplaced);
}

void stacks_deinit(struct stacks *stacks)
{
	interner_deinit(&stacks->frames);
	array_deinit(&stacks->nodes);
	map_deinit(&stacks->node_by_parent_and_frame);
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
