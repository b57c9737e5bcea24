#include "tools/opreport/call_neighbours.h"

#include "tools/query/analysis/view.h"
#include "tools/query/model/tally.h"
#include "tools/query/symbolize/names.h"

static void choose_subjects(struct call_neighbours *neighbours, struct report *report)
{
	struct row_list *subjects = &neighbours->subjects;
	memset(report->totals, 0, report->width * sizeof(*report->totals));
	for (size_t i = 0; i < neighbours->graph.functions.keys.count; i++) {
		struct row row = report_row(report, neighbours->graph.functions.keys.items[i],
					    tally_costs(&neighbours->graph.functions, i));
		row.index = i;
		if (symbol_is_wanted(report->symbolizer, row.symbol)) {
			costs_add(report->totals, row.costs, report->width);
			array_push(subjects, row);
		}
	}
	report_sort_rows(report, subjects);
}

void call_neighbours_init(struct call_neighbours *neighbours, struct report *report)
{
	*neighbours = (struct call_neighbours){.report = report};
	call_graph_init(&neighbours->graph, &report->view);
	choose_subjects(neighbours, report);
}

void call_neighbours_deinit(struct call_neighbours *neighbours)
{
	call_graph_deinit(&neighbours->graph);
	array_deinit(&neighbours->subjects);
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
	int by_name = strcmp(symbol_name(a->symbolizer, a->symbol),
			     symbol_name(b->symbolizer, b->symbol));
	if (by_name)
		return by_name;
	return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->index, b->index);
}

void call_neighbours_list(const struct call_neighbours *neighbours, const struct row *subject,
			  enum side side, struct row_list *ret, struct cost *sums)
{
	const struct report *report = neighbours->report;
	const struct arc_index *index =
		side == CALLERS ? &neighbours->graph.by_callee : &neighbours->graph.by_caller;
	ret->count = 0;
	if (side == CALLEES) {
		array_push(ret, *subject);
		ret->items[0].index = SELF_ROW;
	}
	size_t end = array_count_up_to(index, subject->index + 1);
	for (size_t i = array_count_up_to(index, subject->index); i < end; i++)
		array_push(ret,
			   report_row(report,
				      neighbours->graph.functions.keys.items[index->items[i].other],
				      tally_costs(&neighbours->graph.arcs, index->items[i].arc)));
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
