#include "tools/query/analysis/call_tree.h"

#include "format/base/buffer.h"
#include "format/base/children.h"
#include "format/base/map.h"
#include "tools/query/analysis/tree_builder.h"
#include "tools/query/model/stack_frames.h"

/* Looking further up for each new call would take quadratic time. */
enum {
	LONGEST_CYCLE = 256
};

struct grower {
	bool folds;
	struct call_tree *tree;
	const struct profile *profile;
	struct interner group_keys;
	uint32_t *group_of_context;
	struct children node_by_label;
};

static uint32_t child(struct grower *grower, uint32_t parent, uint32_t label, struct symbol *symbol,
		      const struct context *context)
{
	struct call_tree *tree = grower->tree;
	uint32_t number = children_find(&grower->node_by_label, parent, label);
	if (!number) {
		number = (uint32_t)tree->nodes.count;
		children_add(&grower->node_by_label, parent, label, number);
		struct call_node node = {
			symbol, context, parent, 0, tree->nodes.items[parent].first_child, false};
		array_push(&tree->nodes, node);
		tree->nodes.items[parent].first_child = number;
	}
	return number;
}

static void fold(struct grower *grower, uint32_t parent, const struct symbol *symbol)
{
	struct call_node *nodes = grower->tree->nodes.items;
	uint32_t node = parent;
	for (int left = LONGEST_CYCLE; left && node && nodes[node].symbol != symbol; left--)
		node = nodes[node].parent;
	/* All of an image's unknown code has one symbol. */
	if (nodes[node].symbol != symbol || symbol == symbol->image->unknown_code)
		return;
	nodes[node].is_recursive = true;
	children_add(&grower->node_by_label, parent, symbol->number, node);
}

static uint32_t callee(struct grower *grower, uint32_t parent, struct symbol *symbol)
{
	if (grower->folds && !children_find(&grower->node_by_label, parent, symbol->number))
		fold(grower, parent, symbol);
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

static uint32_t add_root(void *context, uint32_t group, bool is_truncated)
{
	struct grower *grower = context;
	const struct image *application = grower->tree->nodes.items[group].context->application;
	return is_truncated ? callee(grower, group,
				     profile_truncation_mark(grower->profile, application))
			    : group;
}

static uint32_t add_frame(void *grower, uint32_t parent, struct shown_frame frame)
{
	return callee(grower, parent, shown_frame_of(frame)->symbol);
}

static void grow(struct call_tree *tree, const struct view *view, bool folds)
{
	const struct profile *profile = view->profile;
	size_t width = profile->classes.count;
	*tree = (struct call_tree){.self.width = width};
	array_push(&tree->nodes, (struct call_node){0});
	struct grower grower = {.folds = folds, .tree = tree, .profile = profile};
	struct tree_builder builder = {view, &grower, add_root, .add_frame = add_frame};
	grower.group_of_context = mem_zeroed(profile->contexts.count, sizeof(uint32_t));
	AUTO_FREE uint32_t *places = mem_zeroed(view->cells.count, sizeof(*places));
	array_for_each(cell, &view->cells)
		places[cell - view->cells.items] =
			tree_builder_place(&builder, group_of(&grower, cell->context), cell->node);
	tree_builder_deinit(&builder);
	interner_deinit(&grower.group_keys);
	free(grower.group_of_context);
	children_deinit(&grower.node_by_label);

	tree->self.costs.items = mem_zeroed(tree->nodes.count * width, sizeof(struct cost));
	array_for_each(cell, &view->cells)
		cost_add(&tally_costs(&tree->self,
				      places[cell - view->cells.items])[cell_context(profile, cell)
										->class_number],
			 cell->cost);
	tree->totals = mem_zeroed(tree->nodes.count * width, sizeof(*tree->totals));
	for (size_t i = tree->nodes.count; i-- > 1;) {
		costs_add(&tree->totals[i * width], tally_costs(&tree->self, i), width);
		costs_add(&tree->totals[tree->nodes.items[i].parent * width],
			  &tree->totals[i * width], width);
	}
}

void call_tree_init(struct call_tree *tree, const struct view *view)
{
	grow(tree, view, false);
}

void call_tree_init_folded(struct call_tree *tree, const struct view *view)
{
	grow(tree, view, true);
}

void call_tree_deinit(struct call_tree *tree)
{
	array_deinit(&tree->nodes);
	tally_deinit(&tree->self);
	free(tree->totals);
}

bool *call_tree_find_outermost(const struct call_tree *tree)
{
	bool *is_outermost = mem_zeroed(tree->nodes.count, sizeof(*is_outermost));
	AUTO(id_list_deinit) struct id_list times_on_path = {0};
	for (struct call_walk walk = {0}; call_tree_walk(tree, &walk);) {
		const struct symbol *symbol = tree->nodes.items[walk.node].symbol;
		if (!symbol)
			continue;
		uint32_t *times = array_slot(&times_on_path, symbol->number);
		if (walk.is_leaving)
			--*times;
		else
			is_outermost[walk.node] = ++*times == 1;
	}
	return is_outermost;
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
