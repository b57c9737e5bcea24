#include "tools/opreport/call_graph.h"

#include "format/base/map.h"
#include "tools/query/call_tree.h"
#include "tools/query/filters.h"
#include "tools/query/names.h"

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
			uint64_t key = row_key(node->context->application, node->symbol);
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
	uint64_t key = row_key(context->application, end->symbol);
	uint32_t row = tally_row(&graph->reach, key);
	cost_add(&tally_costs(&graph->reach, row)[context->class_number], cost);
	return tally_row(&graph->functions, key);
}

static void add_stored_arcs(struct call_graph *graph, const struct profile *profile)
{
	array_for_each(arc, &profile->arcs) {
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

static void choose_subjects(struct call_graph *graph, struct report *report)
{
	struct row_list *subjects = &graph->subjects;
	memset(report->totals, 0, report->width * sizeof(*report->totals));
	for (size_t i = 0; i < graph->functions.keys.count; i++) {
		struct row row = report_row(report, graph->functions.keys.items[i],
					    tally_costs(&graph->functions, i));
		row.index = i;
		if (symbol_is_wanted(report->profile, row.symbol)) {
			costs_add(report->totals, row.costs, report->width);
			array_push(subjects, row);
		}
	}
	report_sort_rows(report, subjects);
}

void call_graph_init(struct call_graph *graph, struct report *report)
{
	*graph = (struct call_graph){.report = report,
				     .functions.width = report->width,
				     .reach.width = report->width,
				     .arcs.width = report->width};
	AUTO(call_tree_deinit) struct call_tree tree;
	call_tree_init(&tree, report->profile, report->charging);
	count_arcs(graph, &tree);
	add_stored_arcs(graph, report->profile);
	index_arcs(graph);
	choose_subjects(graph, report);
}

void call_graph_deinit(struct call_graph *graph)
{
	tally_deinit(&graph->functions);
	tally_deinit(&graph->reach);
	tally_deinit(&graph->arcs);
	array_deinit(&graph->by_caller);
	array_deinit(&graph->by_callee);
	array_deinit(&graph->subjects);
}

struct neighbour_order {
	size_t width;
	enum side side;
};

static int compare_neighbours(const void *left, const void *right, void *context)
{
	const struct neighbour_order *order = context;
	const struct row *a = left, *b = right;
	int by_cost = costs_compare(a->costs, b->costs, order->width);
	if (by_cost)
		return order->side == CALLEES ? by_cost : -by_cost;
	int by_name =
		strcmp(symbol_name(a->profile, a->symbol), symbol_name(b->profile, b->symbol));
	if (by_name)
		return by_name;
	return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->index, b->index);
}

void call_graph_neighbours(const struct call_graph *graph, const struct row *subject,
			   enum side side, struct row_list *ret, struct cost *sums)
{
	const struct report *report = graph->report;
	const struct arc_index *index = side == CALLERS ? &graph->by_callee : &graph->by_caller;
	ret->count = 0;
	if (side == CALLEES) {
		array_push(ret, *subject);
		ret->items[0].index = SELF_ROW;
	}
	size_t end = array_count_up_to(index, subject->index + 1);
	for (size_t i = array_count_up_to(index, subject->index); i < end; i++)
		array_push(ret,
			   report_row(report, graph->functions.keys.items[index->items[i].other],
				      tally_costs(&graph->arcs, index->items[i].arc)));
	memset(sums, 0, report->width * sizeof(*sums));
	array_for_each(row, ret)
		costs_add(sums, row->costs, report->width);
	size_t kept = 0;
	array_for_each(row, ret)
		if (row->index == SELF_ROW ||
		    costs_reach(row->costs, sums, report->width, report->options->threshold))
			ret->items[kept++] = *row;
	ret->count = kept;
	struct neighbour_order order = {report->width, side};
	array_sort_with(ret, compare_neighbours, &order);
}
