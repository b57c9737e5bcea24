#include "tools/opreport/difference.h"

#include <math.h>

#include "format/archive/types.h"
#include "format/base/notes.h"
#include "tools/opreport/options.h"
#include "tools/opreport/sheet.h"
#include "tools/opreport/table.h"
#include "tools/query/analysis/cost_basis.h"
#include "tools/query/analysis/matching.h"
#include "tools/query/analysis/noise.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/tally.h"
#include "tools/query/symbolize/names.h"

enum {
	WIDTH_CHANGE = 10,
	WIDTH_COST = 13,
	WIDTH_VERDICT = 8
};

#define TOTAL_NAME "[total]"

static const char *const verdict_names[] = {
	[WITHIN_NOISE] = "~", [SLOWER] = "slower", [FASTER] = "faster"};

struct sides {
	const struct report *reports[SIDES];
	struct pairing *pairing;
};

struct change {
	struct measurement old, new;
};

/* `row` is NULL for the total. */
static struct measurement measure(const struct sides *sides, int side, const struct row *row,
				  size_t column)
{
	const struct report *report = sides->reports[side];
	const struct cost *costs =
		row ? tally_costs(&sides->pairing->costs[side], row->index) : report->totals;
	const struct event *event = report->profile->classes.items[column].event;
	return (struct measurement){
		.cost = costs[column],
		.whole = report->totals[column],
		.divisor = event_divisor(event, report->options->query->basis),
		.unsampled = event->unsampled_weight,
		.has_varying_weights = event->has_varying_weights,
		.has_adaptive_period = event->stored.frequency_hz && !event->stored.period,
		.is_total = !row,
		.is_unsampled = row && row->symbol->image->stored.kind == OPA_IMAGE_UNSAMPLED,
	};
}

static struct change change_of(const struct sides *sides, const struct row *row, size_t column)
{
	return (struct change){measure(sides, OLD, row, column), measure(sides, NEW, row, column)};
}

/* Infinite for what is new; not a number for what neither side has. */
static double relative_percent(double old, double new)
{
	if (old > 0)
		return 100 * (new - old) / old;
	return new > 0 ? INFINITY : NAN;
}

static double share_change(struct change change)
{
	return relative_percent(cost_percent(change.old.cost, change.old.whole),
				cost_percent(change.new.cost, change.new.whole));
}

static double cost_change(struct change change)
{
	return relative_percent(measurement_cost(change.old), measurement_cost(change.new));
}

static bool is_listed(const struct sides *sides, const struct row *row)
{
	const struct report *report = sides->reports[NEW];
	for (size_t i = 0; i < report->width; i++) {
		struct change change = change_of(sides, row, i);
		double size = report->options->compare
				      ? fmax(cost_percent(change.old.cost, change.old.whole),
					     cost_percent(change.new.cost, change.new.whole))
				      : fabs(share_change(change));
		if (size >= report->options->threshold)
			return true;
	}
	return false;
}

static void put_change(struct table *table, struct change change, double percent, int decimals)
{
	if (change.old.cost.weight && change.new.cost.weight)
		table_number(table, WIDTH_CHANGE, "%+.*f", decimals, percent);
	else if (change.old.cost.weight || change.new.cost.weight)
		table_cell(table, WIDTH_CHANGE, change.new.cost.weight ? "+++" : "---");
	else
		table_cell(table, WIDTH_CHANGE, "0");
}

static void print_shares(struct table *table, const struct sides *sides, const struct row *row,
			 struct cost *running)
{
	for (size_t i = 0; i < table->report->width; i++) {
		struct change change = change_of(sides, row, i);
		if (row->symbolizer == table->report->symbolizer)
			table_cost(table, change.new.cost, change.new.whole, &running[i]);
		else
			table_absent_cost(table, change.old.cost);
		put_change(table, change, share_change(change), 4);
	}
}

static bool is_time(const struct report *report, size_t column)
{
	return opa_event_is_time(&report->profile->classes.items[column].event->stored);
}

static void print_costs(struct table *table, const struct sides *sides, const struct row *row)
{
	for (size_t i = 0; i < table->report->width; i++) {
		struct change change = change_of(sides, row, i);
		double unit = is_time(table->report, i) ? 1e6 : 1;
		table_number(table, WIDTH_COST, "%.*f", unit > 1,
			     measurement_cost(change.old) / unit);
		table_number(table, WIDTH_COST, "%.*f", unit > 1,
			     measurement_cost(change.new) / unit);
		put_change(table, change, cost_change(change), 1);
		table_cell(table, WIDTH_VERDICT,
			   verdict_names[noise_verdict(change.old, change.new)]);
	}
}

static void print_heading(struct table *table)
{
	const struct report *report = table->report;
	if (report->options->compare)
		fprintf(report->out, "Costs are per %s\n",
			cost_basis_name(report->options->query->basis));
	table_head_address(table);
	for (size_t i = 0; i < report->width; i++) {
		if (report->options->compare) {
			table_cell(table, WIDTH_COST, is_time(report, i) ? "old ms" : "old events");
			table_cell(table, WIDTH_COST, is_time(report, i) ? "new ms" : "new events");
			table_cell(table, WIDTH_CHANGE, "change %");
			table_cell(table, WIDTH_VERDICT, "verdict");
		} else {
			table_head_costs(table);
			table_cell(table, WIDTH_CHANGE, "diff %");
		}
	}
	table_head_names(table);
}

static void print_text(const struct sides *sides)
{
	const struct report *report = sides->reports[NEW];
	struct table table = table_begin(report);
	table_consider_applications(&table, &sides->reports[OLD]->view);
	array_for_each(row, &sides->pairing->rows)
		table_consider(&table, row);
	if (!report->options->no_header)
		print_heading(&table);
	AUTO_FREE struct cost *running = mem_zeroed(report->width, sizeof(*running));
	array_for_each(row, &sides->pairing->rows) {
		table_address(&table, symbol_address(row->symbol));
		if (report->options->compare)
			print_costs(&table, sides, row);
		else
			print_shares(&table, sides, row, running);
		table_names(&table, row, "");
	}
	if (!report->options->compare)
		return;
	table_address(&table, 0);
	print_costs(&table, sides, NULL);
	table_name_only(&table, TOTAL_NAME);
}

static void print_sheet(const struct sides *sides)
{
	const struct report *report = sides->reports[NEW];
	struct sheet sheet = sheet_begin(
		report, sides->reports[OLD], "difference",
		FIELDS_CLASS "," FIELDS_SYMBOL ",old_samples,old_weight,old_percent," FIELDS_COST
			     ",share_change,old_cost,new_cost,cost_change,verdict,per");
	array_for_each(row, &sides->pairing->rows) {
		for (size_t i = 0; i < report->width; i++) {
			struct change change = change_of(sides, row, i);
			if (!change.old.cost.samples && !change.new.cost.samples)
				continue;
			enum verdict verdict = noise_verdict(change.old, change.new);
			sheet_put_class(&sheet, &report->profile->classes.items[i]);
			sheet_put_symbol(&sheet, row);
			sheet_put_cost(&sheet, change.old.cost, change.old.whole);
			sheet_put_cost(&sheet, change.new.cost, change.new.whole);
			sheet_real(&sheet, share_change(change));
			sheet_real(&sheet, measurement_cost(change.old));
			sheet_real(&sheet, measurement_cost(change.new));
			sheet_real(&sheet, cost_change(change));
			sheet_text(&sheet,
				   verdict == WITHIN_NOISE ? "noise" : verdict_names[verdict]);
			sheet_text(&sheet, cost_basis_name(report->options->query->basis));
		}
	}
	sheet_end(&sheet);
}

static bool breaks_limit(const struct sides *sides, const struct row *row)
{
	const struct report *report = sides->reports[NEW];
	for (size_t i = 0; i < report->width; i++) {
		struct change change = change_of(sides, row, i);
		if (noise_verdict(change.old, change.new) != SLOWER ||
		    cost_change(change) <= report->options->fail_above)
			continue;
		const char *name = row ? symbol_name(row->symbolizer, row->symbol) : "the total";
		struct notes *notes = &report->options->query->notes;
		if (change.old.cost.weight)
			notes_add(notes, "regression: %s costs %.1f%% more, and the limit is %g%%",
				  name, cost_change(change), report->options->fail_above);
		else
			notes_add(notes, "regression: %s is new, and takes %.1f%% of the profile",
				  name, cost_percent(change.new.cost, change.new.whole));
		return true;
	}
	return false;
}

bool difference_print(const struct report *old, const struct report *new, struct pairing *pairing)
{
	const struct sides sides = {{old, new}, pairing};
	size_t kept = 0;
	array_for_each(row, &pairing->rows)
		if (is_listed(&sides, row))
			pairing->rows.items[kept++] = *row;
	pairing->rows.count = kept;
	(new->options->format == FORMAT_TEXT ? print_text : print_sheet)(&sides);
	if (!new->options->has_fail_above)
		return false;
	bool has_failed = false;
	array_for_each(row, &pairing->rows)
		has_failed |= breaks_limit(&sides, row);
	return breaks_limit(&sides, NULL) || has_failed;
}
