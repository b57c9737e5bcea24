#include "tools/opreport/tree.h"

#include <inttypes.h>

#include "tools/opreport/options.h"
#include "tools/opreport/sheet.h"
#include "tools/opreport/table.h"
#include "tools/query/call_tree.h"
#include "tools/query/layout.h"
#include "tools/query/names.h"
#include "tools/query/profile.h"
#include "tools/query/tally.h"

/* Deeper lines show their depth as a number, which keeps the output linear in size. */
enum {
	MAX_INDENT = 40
};

struct line {
	struct row row; /* its costs are the total */
	const struct cost *self;
	size_t depth;
	size_t parent; /* one more than its index among the listed lines */
	/* Top-down: the node. Bottom-up: its run of `climbers`. */
	size_t first, count;
};

/* A stack with samples of its own, on its way from the leaf to the root. */
struct climber {
	uint64_t key; /* of where it is */
	uint32_t at, leaf;
};

struct lister {
	const struct report *report;
	struct call_tree tree;
	ARRAY(struct line) pending, listed;
	ARRAY(struct climber) climbers;
	const struct cost *zeros;
	struct arena arena;
};

static void lister_deinit(struct lister *lister)
{
	call_tree_deinit(&lister->tree);
	array_deinit(&lister->pending);
	array_deinit(&lister->listed);
	array_deinit(&lister->climbers);
	arena_deinit(&lister->arena);
}

static uint64_t key_of(const struct lister *lister, uint32_t number)
{
	const struct call_node *node = &lister->tree.nodes.items[number];
	return row_key(node->context->application, node->symbol);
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
						 .first = node});
}

/* Sorts a run of climbers by where they are, and makes a line of each group. */
static void queue_groups(struct lister *lister, size_t first, size_t count, bool are_leaves)
{
	size_t width = lister->report->width;
	struct climber *climbers = lister->climbers.items;
	if (count)
		qsort(climbers + first, count, sizeof(*climbers), compare_leading_u64);
	AUTO_FREE struct cost *sums = mem_zeroed(width, sizeof(*sums));
	for (size_t end = first + count, next = first; first < end; first = next) {
		memset(sums, 0, width * sizeof(*sums));
		for (; next < end && climbers[next].key == climbers[first].key; next++)
			costs_add(sums, tally_costs(&lister->tree.self, climbers[next].leaf),
				  width);
		if (!report_shows(lister->report, sums))
			continue;
		const struct cost *total = arena_copy(&lister->arena, sums, width * sizeof(*sums));
		array_push(
			&lister->pending,
			(struct line){.row = report_row(lister->report, climbers[first].key, total),
				      .self = are_leaves ? total : lister->zeros,
				      .first = first,
				      .count = next - first});
	}
}

static void queue_callers(struct lister *lister, const struct line *line)
{
	struct climber *climbers = lister->climbers.items + line->first;
	size_t kept = 0;
	for (size_t i = 0; i < line->count; i++) {
		uint32_t caller = lister->tree.nodes.items[climbers[i].at].parent;
		if (lister->tree.nodes.items[caller].symbol)
			climbers[kept++] =
				(struct climber){key_of(lister, caller), caller, climbers[i].leaf};
	}
	queue_groups(lister, line->first, kept, false);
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
	for (uint32_t node = 0; node < tree->nodes.count; node++)
		if (costs_have_samples(tally_costs(&tree->self, node), tree->self.width))
			array_push(&lister->climbers,
				   (struct climber){key_of(lister, node), node, node});
	queue_groups(lister, 0, lister->climbers.count, true);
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
			queue_callees(lister, (uint32_t)line.first);
		else
			queue_callers(lister, &line);
	}
}

static void print_line(struct table *table, const struct line *line)
{
	const struct report *report = table->report;
	table_address(table, symbol_address(line->row.symbol));
	for (size_t i = 0; i < report->width; i++) {
		const struct cost parts[] = {line->row.costs[i], line->self[i]};
		for (size_t j = 0; j < COUNT_OF(parts); j++) {
			table_number(table, WIDTH_COUNT, "%" PRIu64, parts[j].samples);
			table_cell(table, WIDTH_PERCENT,
				   layout_percent(cost_percent(parts[j], report->totals[i])).text);
		}
	}
	table_origin(table, &line->row);
	table->owed_spaces += 2 * (line->depth < MAX_INDENT ? line->depth : MAX_INDENT);
	if (line->depth > MAX_INDENT)
		table_number(table, 0, "[%zu]", line->depth);
	table_cell(table, 0, symbol_name(report->profile, line->row.symbol));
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
	call_tree_init(&lister.tree, report->profile, report->charging);
	list_lines(&lister);
	(report->options->format == FORMAT_TEXT ? print_text : print_sheet)(report, &lister);
}
