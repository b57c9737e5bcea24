#include "tools/query/call_tree.h"

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/children.h"
#include "format/base/map.h"
#include "tools/query/names.h"

struct grower {
	struct call_tree *tree;
	struct profile *profile;
	enum charging charging;
	struct interner group_keys;
	uint32_t *group_of_context;
	struct children node_by_label, node_by_group; /* under a call node, and a stack node */
	struct id_list unplaced;
};

static uint32_t child(struct grower *grower, uint32_t parent, uint32_t label, struct symbol *symbol,
		      const struct context *context)
{
	struct call_tree *tree = grower->tree;
	uint32_t number = children_find(&grower->node_by_label, parent, label);
	if (!number) {
		number = (uint32_t)tree->nodes.count;
		children_add(&grower->node_by_label, parent, label, number);
		struct call_node node = {symbol, context, parent, 0,
					 tree->nodes.items[parent].first_child};
		array_push(&tree->nodes, node);
		tree->nodes.items[parent].first_child = number;
	}
	return number;
}

static uint32_t callee(struct grower *grower, uint32_t parent, struct symbol *symbol)
{
	return child(grower, parent, symbol->number, symbol,
		     grower->tree->nodes.items[parent].context);
}

static uint32_t group_of(struct grower *grower, uint32_t context_number)
{
	if (!grower->group_of_context[context_number]) {
		const struct context *context = &grower->profile->contexts.items[context_number];
		AUTO(buffer_deinit) struct buffer key = {0};
		buffer_put_varint(&key,
				  context->application ? context->application->number + 1 : 0);
		buffer_put_string(&key, context->process_name ? context->process_name : "");
		grower->group_of_context[context_number] =
			child(grower, 0, intern(&grower->group_keys, key.items, key.count), NULL,
			      context);
	}
	return grower->group_of_context[context_number];
}

static struct symbol *truncation_mark(struct profile *profile, struct image *image)
{
	if (!image && !profile->nowhere)
		profile->nowhere = profile_add_image(
			profile, &(struct opa_image){.path = TRUNCATED_NAME, .problem = ""});
	if (!image)
		image = profile->nowhere;
	if (!image->truncated)
		image->truncated = profile_add_symbol(profile, image, TRUNCATED_NAME);
	return image->truncated;
}

static uint32_t place_stack(struct grower *grower, uint32_t group, uint32_t stack)
{
	struct profile *profile = grower->profile;
	uint32_t node = 0;
	for (; stack >= OPA_UNWIND_COUNT; stack = profile->nodes.items[stack].parent) {
		node = children_find(&grower->node_by_group, stack, group);
		if (node)
			break;
		array_push(&grower->unplaced, stack);
	}
	if (!node && opa_stack_is_truncated(stack)) {
		struct image *application = grower->tree->nodes.items[group].context->application;
		node = callee(grower, group, truncation_mark(profile, application));
	} else if (!node) {
		node = group;
	}
	while (grower->unplaced.count) {
		stack = grower->unplaced.items[--grower->unplaced.count];
		const struct location *location = profile->nodes.items[stack].location;
		size_t innermost = location_innermost(location, grower->charging);
		for (size_t i = location->frame_count; i-- > innermost;)
			node = callee(grower, node, location->frames[i].symbol);
		children_add(&grower->node_by_group, stack, group, node);
	}
	return node;
}

void call_tree_init(struct call_tree *tree, struct profile *profile, enum charging charging)
{
	size_t width = profile->classes.count;
	*tree = (struct call_tree){.self.width = width};
	array_push(&tree->nodes, (struct call_node){0});
	struct grower grower = {.tree = tree, .profile = profile, .charging = charging};
	grower.group_of_context = mem_zeroed(profile->contexts.count, sizeof(uint32_t));
	AUTO_FREE uint32_t *places = mem_zeroed(profile->cells.count, sizeof(*places));
	array_for_each(cell, &profile->cells)
		places[cell - profile->cells.items] =
			place_stack(&grower, group_of(&grower, cell->context), cell->node);
	interner_deinit(&grower.group_keys);
	free(grower.group_of_context);
	children_deinit(&grower.node_by_label);
	children_deinit(&grower.node_by_group);
	array_deinit(&grower.unplaced);

	tree->self.costs.items = mem_zeroed(tree->nodes.count * width, sizeof(struct cost));
	array_for_each(cell, &profile->cells)
		cost_add(&tally_costs(&tree->self, places[cell - profile->cells.items])
				 [cell_context(profile, cell)->class_number],
			 cell->cost);
	tree->totals = mem_zeroed(tree->nodes.count * width, sizeof(*tree->totals));
	for (size_t i = tree->nodes.count; i-- > 1;) {
		costs_add(&tree->totals[i * width], tally_costs(&tree->self, i), width);
		costs_add(&tree->totals[tree->nodes.items[i].parent * width],
			  &tree->totals[i * width], width);
	}
}

void call_tree_deinit(struct call_tree *tree)
{
	array_deinit(&tree->nodes);
	tally_deinit(&tree->self);
	free(tree->totals);
}

bool call_tree_walk(const struct call_tree *tree, struct call_walk *walk)
{
	const struct call_node *node = &tree->nodes.items[walk->node];
	if (!walk->is_leaving && node->first_child)
		walk->node = node->first_child;
	else if (!walk->is_leaving)
		walk->is_leaving = true;
	else if (node->next_sibling)
		*walk = (struct call_walk){node->next_sibling, false};
	else
		walk->node = node->parent;
	return walk->node != 0;
}
