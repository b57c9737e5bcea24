#include "tools/opreport/call_blocks.h"

#include "tools/opreport/call_neighbours.h"
#include "tools/opreport/options.h"
#include "tools/opreport/sheet.h"
#include "tools/opreport/table.h"
#include "tools/query/model/profile.h"
#include "tools/query/symbolize/names.h"

#define RULE "-------------------------------------------------------------------------------\n"

struct neighbours {
	struct row_list rows;
	struct cost *sums;
};

static void print_side(struct table *table, const struct call_neighbours *graph,
		       const struct row *subject, enum side side, struct neighbours *neighbours)
{
	const struct report *report = table->report;
	call_neighbours_list(graph, subject, side, &neighbours->rows, neighbours->sums);
	AUTO_FREE struct cost *running = mem_zeroed(report->width, sizeof(*running));
	array_for_each(row, &neighbours->rows) {
		fputs("  ", report->out);
		table_row(table, row,
			  report->options->global_percent ? report->totals : neighbours->sums,
			  running, row->index == SELF_ROW ? " [self]" : "");
	}
}

static void print_text(const struct report *report, const struct call_neighbours *graph,
		       struct neighbours *neighbours)
{
	struct table table = table_begin(report);
	array_for_each(subject, &graph->subjects) {
		for (enum side side = CALLERS; side <= CALLEES; side++) {
			call_neighbours_list(graph, subject, side, &neighbours->rows,
					     neighbours->sums);
			array_for_each(row, &neighbours->rows)
				table_consider(&table, row);
		}
	}
	table_heading(&table);
	fputs(RULE, report->out);
	AUTO_FREE struct cost *running = mem_zeroed(report->width, sizeof(*running));
	array_for_each(subject, &graph->subjects) {
		print_side(&table, graph, subject, CALLERS, neighbours);
		table_row(&table, subject, report->totals, running, "");
		print_side(&table, graph, subject, CALLEES, neighbours);
		fputs(RULE, report->out);
	}
}

static void put_rows(struct sheet *sheet, const struct row *subject, enum side side,
		     const struct row *other)
{
	const struct report *report = sheet->report;
	bool is_self = other->index == SELF_ROW;
	const char *relation = side == CALLERS ? "caller" : "callee";
	for (size_t i = 0; i < report->width; i++) {
		if (!other->costs[i].samples && !is_self)
			continue;
		sheet_put_class(sheet, &report->profile->classes.items[i]);
		sheet_put_symbol(sheet, subject);
		sheet_text(sheet, is_self ? "self" : relation);
		sheet_text(sheet, is_self ? NULL : other->symbol->image->long_name);
		sheet_text(sheet, is_self ? NULL : symbol_name(other->symbolizer, other->symbol));
		sheet_put_cost(sheet, other->costs[i], report->totals[i]);
	}
}

static void print_sheet(const struct report *report, const struct call_neighbours *graph,
			struct neighbours *neighbours)
{
	struct sheet sheet = sheet_begin(
		report, NULL, "callgraph",
		FIELDS_CLASS "," FIELDS_SYMBOL ",relation,other_image,other_symbol," FIELDS_COST);
	array_for_each(subject, &graph->subjects) {
		for (enum side side = CALLERS; side <= CALLEES; side++) {
			call_neighbours_list(graph, subject, side, &neighbours->rows,
					     neighbours->sums);
			array_for_each(row, &neighbours->rows)
				put_rows(&sheet, subject, side, row);
		}
	}
	sheet_end(&sheet);
}

void call_blocks_print(struct report *report)
{
	AUTO(call_neighbours_deinit) struct call_neighbours graph;
	call_neighbours_init(&graph, report);
	report_drop_small_rows(report, &graph.subjects);
	struct neighbours neighbours = {.sums = mem_zeroed(report->width, sizeof(struct cost))};
	(report->options->format == FORMAT_TEXT ? print_text : print_sheet)(report, &graph,
									    &neighbours);
	array_deinit(&neighbours.rows);
	free(neighbours.sums);
}
