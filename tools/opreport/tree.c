#include "tools/opreport/tree.h"

#include "tools/opreport/options.h"
#include "tools/opreport/sheet.h"
#include "tools/opreport/tree_text.h"
#include "tools/query/analysis/bottom_up.h"
#include "tools/query/analysis/call_tree.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/tally.h"

struct lister {
	const struct report *report;
	struct call_tree tree;
	struct tree_lines pending, listed;
	struct bottom_up up;
	const struct cost *zeros;
	struct arena arena;
};

static void lister_deinit(struct lister *lister)
{
	call_tree_deinit(&lister->tree);
	array_deinit(&lister->pending);
	array_deinit(&lister->listed);
	bottom_up_deinit(&lister->up);
	arena_deinit(&lister->arena);
}

static uint64_t key_of(const struct lister *lister, uint32_t number)
{
	const struct call_node *node = &lister->tree.nodes.items[number];
	return symbol_key(node->context->application, node->symbol);
}

static void queue_callees(struct lister *lister, uint32_t caller)
{
	const struct call_tree *tree = &lister->tree;
	for (uint32_t node = tree->nodes.items[caller].first_child; node;
	     node = tree->nodes.items[node].next_sibling)
		if (report_shows(lister->report, call_tree_total(tree, node)))
			array_push(&lister->pending,
				   (struct tree_line){
					   .row = report_row(lister->report, key_of(lister, node),
							     call_tree_total(tree, node)),
					   .self = tally_costs(&tree->self, node),
					   .is_recursive = tree->nodes.items[node].is_recursive,
					   .node = node});
}

/* Makes a line of the climbers at each function. */
static void queue_groups(struct lister *lister, struct climber_run rest, bool are_leaves)
{
	size_t width = lister->report->width;
	AUTO_FREE struct cost *sums = mem_zeroed(width, sizeof(*sums));
	while (rest.count) {
		struct climber_run run = bottom_up_take(&lister->up, &rest, sums);
		if (!report_shows(lister->report, sums))
			continue;
		const struct cost *total = arena_copy(&lister->arena, sums, width * sizeof(*sums));
		uint64_t key = lister->up.climbers.items[run.first].key;
		array_push(&lister->pending,
			   (struct tree_line){.row = report_row(lister->report, key, total),
					      .self = are_leaves ? total : lister->zeros,
					      .run = run});
	}
}

static void queue_top(struct lister *lister)
{
	const struct call_tree *tree = &lister->tree;
	if (lister->report->options->tree_direction == TREE_TOP_DOWN) {
		for (uint32_t group = tree->nodes.items[0].first_child; group;
		     group = tree->nodes.items[group].next_sibling)
			queue_callees(lister, group);
		return;
	}
	queue_groups(lister, bottom_up_init(&lister->up, tree), true);
}

static int last_shown_first(const void *left, const void *right, void *report)
{
	return report_compare_rows(&((const struct tree_line *)right)->row,
				   &((const struct tree_line *)left)->row, report);
}

static void list_lines(struct lister *lister)
{
	queue_top(lister);
	for (size_t fresh = 0, depth = 0; lister->pending.count;) {
		struct tree_line *siblings = lister->pending.items + fresh;
		size_t count = lister->pending.count - fresh;
		qsort_r(siblings, count, sizeof(*siblings), last_shown_first,
			(void *)lister->report);
		for (size_t i = 0; i < count; i++) {
			siblings[i].depth = depth;
			siblings[i].parent = lister->listed.count;
		}
		struct tree_line line = lister->pending.items[--lister->pending.count];
		array_push(&lister->listed, line);
		fresh = lister->pending.count;
		depth = line.depth + 1;
		if (lister->report->options->tree_direction == TREE_TOP_DOWN)
			queue_callees(lister, line.node);
		else
			queue_groups(lister, bottom_up_climb(&lister->up, line.run), false);
	}
}

static void print_sheet(const struct report *report, const struct lister *lister)
{
	struct sheet sheet =
		sheet_begin(report, NULL, "tree",
			    FIELDS_CLASS ",id,parent,depth," FIELDS_SYMBOL "," FIELDS_COST
					 ",self_samples,self_weight,self_percent");
	array_for_each(line, &lister->listed) {
		for (size_t i = 0; i < report->width; i++) {
			if (!line->row.costs[i].samples)
				continue;
			sheet_put_class(&sheet, &report->profile->classes.items[i]);
			sheet_count(&sheet, (size_t)(line - lister->listed.items) + 1);
			sheet_count(&sheet, line->parent);
			sheet_count(&sheet, line->depth);
			sheet_put_symbol(&sheet, &line->row);
			sheet_put_cost(&sheet, line->row.costs[i], report->totals[i]);
			sheet_put_cost(&sheet, line->self[i], report->totals[i]);
		}
	}
	sheet_end(&sheet);
}

void tree_print(const struct report *report)
{
	AUTO(lister_deinit) struct lister lister = {.report = report};
	lister.zeros = arena_zeroed(&lister.arena, report->width * sizeof(struct cost));
	(report->options->folds ? call_tree_init_folded : call_tree_init)(&lister.tree,
									  &report->view);
	list_lines(&lister);
	if (report->options->format == FORMAT_TEXT)
		tree_text_print(report, &lister.listed);
	else
		print_sheet(report, &lister);
}
