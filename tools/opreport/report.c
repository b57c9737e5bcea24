#include "tools/opreport/report.h"

#include "format/elf/source_map.h"
#include "tools/query/model/imported_arcs.h"
#include "tools/query/model/stack_frames.h"
#include "tools/query/symbolize/names.h"

void report_init(struct report *report, const struct report_options *options,
		 struct symbolizer *symbolizer)
{
	const struct profile *profile = symbolizer->profile;
	*report = (struct report){.options = options,
				  .profile = profile,
				  .symbolizer = symbolizer,
				  .width = profile->classes.count};
	/* Arcs join whole functions, and the samples must go to the same ones. */
	enum attribution attribution =
		options->calls || (options->inlines && !imported_arcs_of(profile)->count)
			? TO_INLINED
			: TO_CONTAINER;
	if (options->call_graph || options->calls || options->counters)
		view_init(&report->view, symbolizer, attribution);
	else
		view_init_filtered(&report->view, symbolizer, attribution);
	report->totals = report->view.totals;
}

void report_deinit(struct report *report)
{
	view_deinit(&report->view);
}

uint64_t report_cell_key(const struct report *report, const struct cell *cell)
{
	return symbol_key(
		cell_context(report->profile, cell)->application,
		location_symbol(cell_leaf(report->profile, cell), report->view.attribution));
}

struct row report_row(const struct report *report, uint64_t key, const struct cost *costs)
{
	const struct profile *profile = report->profile;
	struct symbol *symbol = profile->symbols.items[(uint32_t)key];
	struct image *application =
		key >> 32 ? profile->images.items[(key >> 32) - 1] : symbol->image;
	return (struct row){key, report->symbolizer, application, symbol, costs, 0};
}

void report_tally_symbols(const struct report *report, struct tally *ret)
{
	*ret = (struct tally){.width = report->width};
	array_for_each(cell, &report->view.cells)
		tally_add_cell(ret, report_cell_key(report, cell), report->profile, cell);
}

const char *report_image_name(const struct report *report, const struct image *image)
{
	return report->options->long_names ? image->long_name : image->name;
}

uint64_t symbol_address(const struct symbol *symbol)
{
	return symbol->size ? image_address(symbol->image, symbol->start) : 0;
}

static int compare_lines(const struct row *a, const struct row *b)
{
	struct source_position first = symbol_position(a->symbolizer, a->symbol);
	struct source_position second = symbol_position(b->symbolizer, b->symbol);
	int order = strcmp(first.file ? first.file : "", second.file ? second.file : "");
	return order ? order : COMPARE(first.line, second.line);
}

static int compare_by(const struct report *report, enum sort_key key, const struct row *a,
		      const struct row *b)
{
	switch (key) {
	case SORT_SAMPLE:
		return costs_compare(a->costs, b->costs, report->width);
	case SORT_IMAGE:
		return strcmp(a->symbol->image->long_name, b->symbol->image->long_name);
	case SORT_APP_NAME:
		return strcmp(a->application->long_name, b->application->long_name);
	case SORT_SYMBOL:
		return strcmp(symbol_name(a->symbolizer, a->symbol),
			      symbol_name(b->symbolizer, b->symbol));
	case SORT_DEBUG:
		/* Unless lines were asked for, the order must not depend on which binaries are
		 * here. */
		return report->options->debug_info || report->options->sorts_by_line
			       ? compare_lines(a, b)
			       : 0;
	default:
		return COMPARE(symbol_address(a->symbol), symbol_address(b->symbol));
	}
}

int report_compare_rows(const void *left, const void *right, void *context)
{
	const struct report *report = context;
	const struct row *a = left, *b = right;
	int order = 0;
	for (size_t i = 0; i < SORT_KEYS && !order; i++)
		order = compare_by(report, report->options->sort[i], a, b);
	if (!order)
		order = COMPARE(a->key, b->key);
	return report->options->reverse ? -order : order;
}

void report_sort_rows(const struct report *report, struct row_list *rows)
{
	array_sort_with(rows, report_compare_rows, (void *)report);
}

void report_list_rows(const struct report *report, const struct tally *tally, struct row_list *ret)
{
	for (size_t i = 0; i < tally->keys.count; i++)
		array_push(ret, report_row(report, tally->keys.items[i], tally_costs(tally, i)));
	report_sort_rows(report, ret);
}

bool report_shows(const struct report *report, const struct cost *costs)
{
	return costs_reach(costs, report->totals, report->width, report->options->threshold);
}

void report_drop_small_rows(const struct report *report, struct row_list *rows)
{
	size_t kept = 0;
	array_for_each(row, rows)
		if (report_shows(report, row->costs))
			rows->items[kept++] = *row;
	rows->count = kept;
}
