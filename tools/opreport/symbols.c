#include "tools/opreport/symbols.h"

#include "tools/opreport/details.h"
#include "tools/opreport/options.h"
#include "tools/opreport/sheet.h"
#include "tools/opreport/table.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/tally.h"

static void print_details(struct table *table, const struct details *details, const struct row *row)
{
	const struct report *report = table->report;
	AUTO_FREE struct cost *running = mem_zeroed(report->width, sizeof(*running));
	const struct detail *detail;
	for (size_t left = details_of(details, row->key, &detail); left; left--, detail++) {
		fputs("  ", report->out);
		table_address(table, detail->address);
		table_costs(table, detail->costs,
			    report->options->global_percent ? report->totals : row->costs, running);
		table_position(table, detail->position);
		table_end_line(table);
	}
}

static void print_text(const struct report *report, const struct row_list *rows,
		       const struct details *details)
{
	struct table table = table_begin(report);
	array_for_each(row, rows)
		table_consider(&table, row);
	array_for_each(detail, &details->sorted)
		table.has_wide_addresses |= detail->address > UINT32_MAX;
	table_heading(&table);
	AUTO_FREE struct cost *running = mem_zeroed(report->width, sizeof(*running));
	array_for_each(row, rows) {
		table_row(&table, row, report->totals, running, "");
		if (report->options->details)
			print_details(&table, details, row);
	}
}

/* `detail` is NULL for the symbol as a whole. */
static void put_rows(struct sheet *sheet, const struct row *row, const struct detail *detail)
{
	const struct report *report = sheet->report;
	const struct cost *costs = detail ? detail->costs : row->costs;
	for (size_t i = 0; i < report->width; i++) {
		if (!costs[i].samples)
			continue;
		sheet_put_class(sheet, &report->profile->classes.items[i]);
		if (detail)
			sheet_put_symbol_at(sheet, row, detail->address, detail->position);
		else
			sheet_put_symbol(sheet, row);
		sheet_put_cost(sheet, costs[i], report->totals[i]);
	}
}

static void print_sheet(const struct report *report, const struct row_list *rows,
			const struct details *details)
{
	struct sheet sheet =
		sheet_begin(report, NULL, report->options->details ? "details" : "symbols",
			    FIELDS_CLASS "," FIELDS_SYMBOL "," FIELDS_COST);
	array_for_each(row, rows) {
		if (!report->options->details)
			put_rows(&sheet, row, NULL);
		const struct detail *detail;
		for (size_t left = details_of(details, row->key, &detail); left; left--, detail++)
			put_rows(&sheet, row, detail);
	}
	sheet_end(&sheet);
}

void symbols_print(const struct report *report)
{
	AUTO(tally_deinit) struct tally tally;
	AUTO(row_list_deinit) struct row_list rows = {0};
	AUTO(details_deinit) struct details details = {0};
	report_tally_symbols(report, &tally);
	report_list_rows(report, &tally, &rows);
	report_drop_small_rows(report, &rows);
	if (report->options->details)
		details_init(&details, report);
	(report->options->format == FORMAT_TEXT ? print_text : print_sheet)(report, &rows,
									    &details);
}
