#include "tools/opreport/table.h"

#include <inttypes.h>

#include "format/base/text.h"
#include "tools/opreport/options.h"
#include "tools/query/model/tally.h"
#include "tools/query/output/layout.h"
#include "tools/query/symbolize/names.h"
#include "tools/query/symbolize/symbolizer.h"

enum {
	WIDTH_ADDRESS = 9,
	WIDTH_RUNNING_COUNT = 14,
	WIDTH_RUNNING_PERCENT = 11,
	WIDTH_POSITION = 28,
	WIDTH_IMAGE = 25,
};

void table_consider_applications(struct table *table, const struct view *view)
{
	const struct profile *profile = view->profile;
	const struct image *first = NULL;
	array_for_each(cell, &view->cells) {
		const struct image *application = cell_context(profile, cell)->application;
		if (!application)
			application = cell_leaf(profile, cell)->image;
		table->has_application |= first && application != first;
		first = application;
	}
}

struct table table_begin(const struct report *report)
{
	struct table table = {.report = report};
	table_consider_applications(&table, &report->view);
	if (!report->options->no_header)
		layout_preamble(report->out, report->profile, "");
	return table;
}

void table_consider(struct table *table, const struct row *row)
{
	table->has_image |= row->symbol->image != row->application;
	table->has_wide_addresses |= symbol_address(row->symbol) > UINT32_MAX;
}

void table_cell(struct table *table, size_t width, const char *text)
{
	for (; table->owed_spaces; table->owed_spaces--)
		putc(' ', table->report->out);
	fputs(text, table->report->out);
	size_t length = strlen(text);
	table->owed_spaces = length < width ? width - length : 1;
}

void table_number(struct table *table, size_t width, const char *format, ...)
{
	char text[64];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	table_cell(table, width, text);
}

void table_end_line(struct table *table)
{
	table->owed_spaces = 0;
	putc('\n', table->report->out);
}

void table_head_address(struct table *table)
{
	if (table->report->options->addresses)
		table_cell(table, WIDTH_ADDRESS, "vma");
}

void table_head_costs(struct table *table)
{
	bool accumulated = table->report->options->accumulated;
	table_cell(table, WIDTH_COUNT, "samples");
	if (accumulated)
		table_cell(table, WIDTH_RUNNING_COUNT, "cum. samples");
	table_cell(table, WIDTH_PERCENT, "%");
	if (accumulated)
		table_cell(table, WIDTH_RUNNING_PERCENT, "cum. %");
}

void table_head_names(struct table *table)
{
	if (table->report->options->debug_info)
		table_cell(table, WIDTH_POSITION, "linenr info");
	if (table->has_image)
		table_cell(table, WIDTH_IMAGE, "image name");
	if (table->has_application)
		table_cell(table, WIDTH_IMAGE, "app name");
	table_cell(table, 0, "symbol name");
	table_end_line(table);
}

void table_heading(struct table *table)
{
	if (table->report->options->no_header)
		return;
	table_head_address(table);
	for (size_t i = 0; i < table->report->width; i++)
		table_head_costs(table);
	table_head_names(table);
}

void table_address(struct table *table, uint64_t address)
{
	if (table->report->options->addresses)
		table_number(table, WIDTH_ADDRESS, "%0*" PRIx64, table->has_wide_addresses ? 16 : 8,
			     address);
}

void table_cost(struct table *table, struct cost cost, struct cost whole, struct cost *running)
{
	bool accumulated = table->report->options->accumulated;
	struct cost sum = cost;
	if (running) {
		cost_add(running, cost);
		sum = *running;
	}
	table_number(table, WIDTH_COUNT, "%" PRIu64, cost_count(cost));
	if (accumulated)
		table_number(table, WIDTH_RUNNING_COUNT, "%" PRIu64, cost_count(sum));
	table_cell(table, WIDTH_PERCENT, layout_percent(cost_percent(cost, whole)).text);
	if (accumulated)
		table_cell(table, WIDTH_RUNNING_PERCENT,
			   layout_percent(cost_percent(sum, whole)).text);
}

void table_absent_cost(struct table *table, struct cost former)
{
	bool accumulated = table->report->options->accumulated;
	table_number(table, WIDTH_COUNT, "%" PRIu64, cost_count(former));
	if (accumulated)
		table_cell(table, WIDTH_RUNNING_COUNT, "---");
	table_cell(table, WIDTH_PERCENT, "---");
	if (accumulated)
		table_cell(table, WIDTH_RUNNING_PERCENT, "---");
}

void table_costs(struct table *table, const struct cost *costs, const struct cost *wholes,
		 struct cost *running)
{
	for (size_t i = 0; i < table->report->width; i++)
		table_cost(table, costs[i], wholes[i], running ? &running[i] : NULL);
}

void table_position(struct table *table, struct source_position position)
{
	const struct report_options *options = table->report->options;
	if (!options->debug_info)
		return;
	if (!position.file) {
		table_cell(table, WIDTH_POSITION, "(no location information)");
		return;
	}
	AUTO_FREE char *file =
		text_printable(options->long_names ? position.file : path_base_name(position.file));
	AUTO_FREE char *text = mem_printf("%s:%u", file, position.line);
	table_cell(table, WIDTH_POSITION, text);
}

void table_source_and_image(struct table *table, const struct row *row)
{
	if (table->report->options->debug_info)
		table_position(table, symbol_position(row->symbolizer, row->symbol));
	if (table->has_image)
		table_cell(table, WIDTH_IMAGE,
			   report_image_name(table->report, row->symbol->image));
	if (table->has_application)
		table_cell(table, WIDTH_IMAGE, report_image_name(table->report, row->application));
}

void table_names(struct table *table, const struct row *row, const char *suffix)
{
	table_source_and_image(table, row);
	table_cell(table, 0, symbol_name(row->symbolizer, row->symbol));
	fputs(suffix, table->report->out);
	table_end_line(table);
}

void table_name_only(struct table *table, const char *name)
{
	if (table->report->options->debug_info)
		table_cell(table, WIDTH_POSITION, "-");
	for (int left = table->has_image + table->has_application; left; left--)
		table_cell(table, WIDTH_IMAGE, "-");
	table_cell(table, 0, name);
	table_end_line(table);
}

void table_row(struct table *table, const struct row *row, const struct cost *wholes,
	       struct cost *running, const char *suffix)
{
	table_address(table, symbol_address(row->symbol));
	table_costs(table, row->costs, wholes, running);
	table_names(table, row, suffix);
}
