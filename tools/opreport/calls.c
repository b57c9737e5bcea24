#include "tools/opreport/calls.h"

#include <inttypes.h>
#include <math.h>

#include "format/archive/types.h"
#include "format/base/map.h"
#include "tools/opreport/options.h"
#include "tools/opreport/sheet.h"
#include "tools/query/analysis/call_tree.h"
#include "tools/query/analysis/view.h"
#include "tools/query/model/classes.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/runtimes.h"
#include "tools/query/model/tally.h"
#include "tools/query/symbolize/names.h"

#define FIELDS                                                                                    \
	"symbol,raw_symbol,calls,returns,may_be_low,self_samples,total_samples,self_ns_per_call," \
	"total_ns_per_call"

struct method_row {
	struct opa_call_count counts;
	struct cost self, total;
	size_t depth; /* how often it is on the path that is being walked */
};

struct call_table {
	const struct report *report;
	struct interner names, images;
	ARRAY(struct method_row) rows;
};

static void call_table_deinit(struct call_table *table)
{
	interner_deinit(&table->names);
	interner_deinit(&table->images);
	array_deinit(&table->rows);
}

struct error *calls_check(const struct report *report)
{
	if (report->profile->events.count > 1)
		return error_create("--calls takes its times from one event: choose with event:");
	array_for_each(runtime, &report->profile->runtimes)
		if (runtime->calls.count)
			return NULL;
	return error_create("no call counts found: they are stored when a JVM that has "
			    "-agentlib:mtrace ends, or the recording does");
}

static void add_counts(struct call_table *table, const struct runtime *runtime)
{
	AUTO_FREE char *image = mem_printf("%" PRIu64 ".jo", runtime->pid);
	if (runtime->calls.count)
		intern_string(&table->images, image);
	array_for_each(method, &runtime->calls) {
		uint32_t number = intern(&table->names, method->function, strlen(method->function));
		struct opa_call_count *sum = &array_slot(&table->rows, number)->counts;
		sum->function = method->function;
		sum->calls += method->calls;
		sum->returns += method->returns;
		sum->may_be_low |= method->may_be_low;
	}
}

/* Time in a JVM that did not count its calls belongs to none of them. */
static struct method_row *row_of(struct call_table *table, const struct symbol *symbol)
{
	uint32_t number;
	const char *image = symbol ? symbol->image->stored.path : "";
	return symbol && interner_find(&table->images, image, strlen(image), &number) &&
			       interner_find(&table->names, symbol->raw_name,
					     strlen(symbol->raw_name), &number)
		       ? &table->rows.items[number]
		       : NULL;
}

static void add_times(struct call_table *table)
{
	size_t width = table->report->width;
	if (!width)
		return;
	AUTO(call_tree_deinit) struct call_tree tree;
	call_tree_init(&tree, &table->report->view);
	for (struct call_walk walk = {0}; call_tree_walk(&tree, &walk);) {
		struct method_row *row = row_of(table, tree.nodes.items[walk.node].symbol);
		if (row && walk.is_leaving)
			row->depth--;
		if (!row || walk.is_leaving)
			continue;
		for (size_t i = 0; i < width; i++) {
			cost_add(&row->self, tally_costs(&tree.self, walk.node)[i]);
			if (!row->depth)
				cost_add(&row->total, tree.totals[walk.node * width + i]);
		}
		row->depth++;
	}
}

/* Not a number where no sample fell, or the event says nothing of time. */
static double ns_per_call(const struct profile *profile, struct cost cost, uint64_t calls)
{
	double second =
		cost.samples && calls ? event_weight_per_second(profile->events.items[0]) : 0;
	return second > 0 ? (double)cost.weight * (1e9 / second) / (double)calls : NAN;
}

static int most_called_first(const void *left, const void *right)
{
	const struct opa_call_count *a = &((const struct method_row *)left)->counts;
	const struct opa_call_count *b = &((const struct method_row *)right)->counts;
	return a->calls != b->calls ? COMPARE(b->calls, a->calls)
				    : strcmp(a->function, b->function);
}

static void print_time(const struct report *report, struct cost cost, uint64_t calls)
{
	double time_ns = ns_per_call(report->profile, cost, calls);
	AUTO_FREE char *text = isnan(time_ns) ? mem_strdup("-") : mem_printf("%.1f", time_ns);
	fprintf(report->out, "%-8" PRIu64 " %-13s ", cost_count(cost), text);
}

static void print_row(const struct report *report, struct sheet *sheet,
		      const struct method_row *row, struct symbol *symbol)
{
	const struct opa_call_count *counts = &row->counts;
	if (!sheet) {
		fprintf(report->out, "%-13" PRIu64 " %-13" PRIu64 " ", counts->calls,
			counts->returns);
		print_time(report, row->self, counts->calls);
		print_time(report, row->total, counts->calls);
		fprintf(report->out, "%s%s\n", symbol_name(report->symbolizer, symbol),
			counts->may_be_low ? " [may be undercounted]" : "");
		return;
	}
	sheet_text(sheet, symbol_name(report->symbolizer, symbol));
	sheet_raw_text(sheet, counts->function);
	sheet_count(sheet, counts->calls);
	sheet_count(sheet, counts->returns);
	sheet_truth(sheet, counts->may_be_low);
	sheet_count(sheet, cost_count(row->self));
	sheet_count(sheet, cost_count(row->total));
	sheet_real(sheet, ns_per_call(report->profile, row->self, counts->calls));
	sheet_real(sheet, ns_per_call(report->profile, row->total, counts->calls));
}

void calls_print(const struct report *report)
{
	AUTO(call_table_deinit) struct call_table table = {.report = report};
	array_for_each(runtime, &report->profile->runtimes)
		add_counts(&table, runtime);
	add_times(&table);
	array_sort(&table.rows, most_called_first);
	double all_calls = 0;
	array_for_each(row, &table.rows)
		all_calls += (double)row->counts.calls;

	bool is_text = report->options->format == FORMAT_TEXT;
	struct sheet sheet =
		is_text ? (struct sheet){0} : sheet_begin(report, NULL, "calls", FIELDS);
	if (is_text && !report->options->no_header)
		fprintf(report->out, "%-13s %-13s %-8s %-13s %-8s %-13s symbol name\n", "calls",
			"returns", "self", "ns/call", "total", "ns/call");
	/* A method that no sample met has no symbol in the profile, so these are numbered after. */
	uint32_t number = (uint32_t)report->profile->symbols.count;
	struct image java = {.stored.kind = OPA_IMAGE_JIT, .name = "", .long_name = ""};
	array_for_each(row, &table.rows) {
		struct symbol symbol = {
			.number = number++, .image = &java, .raw_name = row->counts.function};
		if (100 * (double)row->counts.calls >= report->options->threshold * all_calls &&
		    symbol_is_wanted(report->symbolizer, &symbol))
			print_row(report, is_text ? NULL : &sheet, row, &symbol);
	}
	if (!is_text)
		sheet_end(&sheet);
}
