#include "tools/query/analysis/call_graph.h"

#include "format/base/map.h"
#include "tools/query/analysis/call_tree.h"
#include "tools/query/model/imported_arcs.h"
#include "tools/query/model/profile.h"

/* Where an arc occurs several times on a path, the outermost one has all the samples below. */
static void count_arcs(struct call_graph *graph, const struct call_tree *tree)
{
	AUTO_FREE uint32_t *function_of = mem_zeroed(tree->nodes.count, sizeof(*function_of));
	AUTO(id_list_deinit) struct id_list times_on_path = {0};
	for (struct call_walk walk = {0}; call_tree_walk(tree, &walk);) {
		const struct call_node *node = &tree->nodes.items[walk.node];
		if (!node->symbol)
			continue;
		if (!walk.is_leaving) {
			uint64_t key = symbol_key(node->context->application, node->symbol);
			function_of[walk.node] = tally_add(&graph->functions, key,
							   tally_costs(&tree->self, walk.node));
			tally_add(&graph->reach, key, call_tree_total(tree, walk.node));
		}
		if (!tree->nodes.items[node->parent].symbol)
			continue;
		uint32_t arc = tally_row(
			&graph->arcs, map_pair(function_of[node->parent], function_of[walk.node]));
		uint32_t *times = array_slot(&times_on_path, arc);
		if (walk.is_leaving)
			--*times;
		else if (++*times == 1)
			costs_add(tally_costs(&graph->arcs, arc), call_tree_total(tree, walk.node),
				  graph->arcs.width);
	}
}

static uint32_t add_arc_end(struct call_graph *graph, const struct context *context,
			    const struct location *end, struct cost cost)
{
	uint64_t key = symbol_key(context->application, end->symbol);
	uint32_t row = tally_row(&graph->reach, key);
	cost_add(&tally_costs(&graph->reach, row)[context->class_number], cost);
	return tally_row(&graph->functions, key);
}

static void add_imported_arcs(struct call_graph *graph, const struct profile *profile)
{
	array_for_each(arc, imported_arcs_of(profile)) {
		const struct context *context = &profile->contexts.items[arc->context];
		uint32_t caller = add_arc_end(graph, context, arc->caller, arc->cost);
		uint32_t callee = add_arc_end(graph, context, arc->callee, arc->cost);
		uint32_t row = tally_row(&graph->arcs, map_pair(caller, callee));
		cost_add(&tally_costs(&graph->arcs, row)[context->class_number], arc->cost);
	}
}

static void index_arcs(struct call_graph *graph)
{
	for (uint32_t arc = 0; arc < graph->arcs.keys.count; arc++) {
		uint32_t caller = (uint32_t)(graph->arcs.keys.items[arc] >> 32);
		uint32_t callee = (uint32_t)graph->arcs.keys.items[arc];
		array_push(&graph->by_caller, (struct arc_end){caller + 1, callee, arc});
		array_push(&graph->by_callee, (struct arc_end){callee + 1, caller, arc});
	}
	array_sort(&graph->by_caller, compare_leading_u64);
	array_sort(&graph->by_callee, compare_leading_u64);
}

void call_graph_init(struct call_graph *graph, const struct view *view)
{
	size_t width = view->profile->classes.count;
	*graph = (struct call_graph){
		.functions.width = width, .reach.width = width, .arcs.width = width};
	AUTO(call_tree_deinit) struct call_tree tree;
	call_tree_init(&tree, view);
	count_arcs(graph, &tree);
	add_imported_arcs(graph, view->profile);
	index_arcs(graph);
}

void call_graph_deinit(struct call_graph *graph)
{
	tally_deinit(&graph->functions);
	tally_deinit(&graph->reach);
	tally_deinit(&graph->arcs);
	array_deinit(&graph->by_caller);
	array_deinit(&graph->by_callee);
}
