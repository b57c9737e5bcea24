#include "tools/opreport/tree.h"

#include <inttypes.h>

#include "tools/opreport/options.h"
#include "tools/opreport/sheet.h"
#include "tools/opreport/table.h"
#include "tools/query/analysis/bottom_up.h"
#include "tools/query/analysis/call_tree.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/tally.h"
#include "tools/query/output/layout.h"
#include "tools/query/symbolize/names.h"

/* Deeper lines show their depth as a number, which keeps the output linear in size. */
enum {
	MAX_INDENT = 40
};

struct line {
	struct row row; /* its costs are the total */
	const struct cost *self;
	size_t depth;
	size_t parent;          /* one more than its index among the listed lines */
	uint32_t node;          /* top-down */
	struct climber_run run; /* bottom-up */
};

struct lister {
	const struct report *report;
	struct call_tree tree;
	ARRAY(struct line) pending, listed;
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
				   (struct line){.row = report_row(lister->report,
								   key_of(lister, node),
								   call_tree_total(tree, node)),
						 .self = tally_costs(&tree->self, node),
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
			   (struct line){.row = report_row(lister->report, key, total),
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
	return report_compare_rows(&((const struct line *)right)->row,
				   &((const struct line *)left)->row, report);
}

static void list_lines(struct lister *lister)
{
	queue_top(lister);
	for (size_t fresh = 0, depth = 0; lister->pending.count;) {
		struct line *siblings = lister->pending.items + fresh;
		size_t count = lister->pending.count - fresh;
		qsort_r(siblings, count, sizeof(*siblings), last_shown_first,
			(void *)lister->report);
		for (size_t i = 0; i < count; i++) {
			siblings[i].depth = depth;
			siblings[i].parent = lister->listed.count;
		}
		struct line line = lister->pending.items[--lister->pending.count];
		array_push(&lister->listed, line);
		fresh = lister->pending.count;
		depth = line.depth + 1;
		if (lister->report->options->tree_direction == TREE_TOP_DOWN)
			queue_callees(lister, line.node);
		else
			queue_groups(lister, bottom_up_climb(&lister->up, line.run), false);
	}
}

static void print_line(struct table *table, const struct line *line)
{
	const struct report *report = table->report;
	table_address(table, symbol_address(line->row.symbol));
	for (size_t i = 0; i < report->width; i++) {
		const struct cost parts[] = {line->row.costs[i], line->self[i]};
		for (size_t j = 0; j < COUNT_OF(parts); j++) {
			table_number(table, WIDTH_COUNT, "%" PRIu64, cost_count(parts[j]));
			table_cell(table, WIDTH_PERCENT,
				   layout_percent(cost_percent(parts[j], report->totals[i])).text);
		}
	}
	table_source_and_image(table, &line->row);
	table->owed_spaces += 2 * (line->depth < MAX_INDENT ? line->depth : MAX_INDENT);
	if (line->depth > MAX_INDENT)
		table_number(table, 0, "[%zu]", line->depth);
	table_cell(table, 0, symbol_name(report->symbolizer, line->row.symbol));
	table_end_line(table);
}

static void print_text(const struct report *report, const struct lister *lister)
{
	struct table table = table_begin(report);
	array_for_each(line, &lister->listed)
		table_consider(&table, &line->row);
	if (!report->options->no_header) {
		table_head_address(&table);
		for (size_t i = 0; i < report->width; i++) {
			table_cell(&table, WIDTH_COUNT, "total");
			table_cell(&table, WIDTH_PERCENT, "total %");
			table_cell(&table, WIDTH_COUNT, "self");
			table_cell(&table, WIDTH_PERCENT, "self %");
		}
		table_head_names(&table);
	}
	array_for_each(line, &lister->listed)
		print_line(&table, line);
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
	call_tree_init(&lister.tree, &report->view);
	list_lines(&lister);
	(report->options->format == FORMAT_TEXT ? print_text : print_sheet)(report, &lister);
}
