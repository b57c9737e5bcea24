#include "tools/opreport/tree_text.h"

#include <inttypes.h>
#include <sys/param.h>

#include "format/base/buffer.h"
#include "format/base/text.h"
#include "format/elf/source_map.h"
#include "tools/opreport/options.h"
#include "tools/opreport/table.h"
#include "tools/query/model/tally.h"
#include "tools/query/output/layout.h"
#include "tools/query/output/terminal.h"
#include "tools/query/symbolize/names.h"
#include "tools/query/symbolize/short_name.h"
#include "tools/query/symbolize/symbolizer.h"

#define RECURSIVE_MARK " [recursive]"
#define CHAIN_MARK " > "

enum {
	/* Deeper lines show their depth as a number, which keeps the output linear in size. */
	MAX_INDENT = 40,
	NAME_COLUMNS = 40,
	FITTED_CLASS_COLUMNS = 16,
};

/* Lines that are printed as one: each is all that the one before it calls. */
struct chain {
	const struct tree_line *first, *last;
	size_t depth;
};

struct chains {
	ARRAY_FIELDS(struct chain);
};

static bool continues(const struct report *report, const struct tree_line *line,
		      const struct tree_line *next)
{
	bool is_same = report->options->folds && next->depth == line->depth + 1 &&
		       !costs_have_samples(line->self, report->width);
	for (size_t i = 0; i < report->width; i++)
		is_same &= line->row.costs[i].samples == next->row.costs[i].samples;
	return is_same;
}

static void list_chains(const struct report *report, const struct tree_lines *lines,
			struct chains *ret)
{
	AUTO_FREE size_t *depth_below = mem_zeroed(lines->count + 1, sizeof(*depth_below));
	array_for_each(line, lines) {
		if (ret->count && continues(report, array_last(ret)->last, line))
			array_last(ret)->last = line;
		else
			array_push(ret, (struct chain){line, line, depth_below[line->parent]});
		depth_below[line - lines->items + 1] = array_last(ret)->depth + 1;
	}
}

static void print_whole_line(struct table *table, const struct chain *chain)
{
	const struct report *report = table->report;
	const struct tree_line *last = chain->last;
	table_address(table, symbol_address(last->row.symbol));
	for (size_t i = 0; i < report->width; i++) {
		const struct cost parts[] = {last->row.costs[i], last->self[i]};
		for (size_t j = 0; j < COUNT_OF(parts); j++) {
			table_number(table, WIDTH_COUNT, "%" PRIu64, cost_count(parts[j]));
			table_cell(table, WIDTH_PERCENT,
				   layout_percent(cost_percent(parts[j], report->totals[i])).text);
		}
	}
	table_source_and_image(table, &last->row);
	table->owed_spaces += 2 * MIN(chain->depth, MAX_INDENT);
	if (chain->depth > MAX_INDENT)
		table_number(table, 0, "[%zu]", chain->depth);
	table_cell(table, 0, "");
	for (const struct tree_line *line = chain->first; line <= last; line++)
		fprintf(report->out, "%s%s%s", symbol_name(report->symbolizer, line->row.symbol),
			line->is_recursive ? RECURSIVE_MARK : "", line < last ? CHAIN_MARK : "");
	table_end_line(table);
}

static void print_whole(const struct report *report, const struct chains *chains)
{
	struct table table = table_begin(report);
	array_for_each(chain, chains)
		table_consider(&table, &chain->last->row);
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
	array_for_each(chain, chains)
		print_whole_line(&table, chain);
}

static char *fitted_name(const struct report *report, const struct tree_line *line, size_t columns)
{
	const char *mark =
		line->is_recursive && columns > 2 * strlen(RECURSIVE_MARK) ? RECURSIVE_MARK : "";
	AUTO_FREE char *name = name_clip(symbol_short_name(report->symbolizer, line->row.symbol),
					 columns - strlen(mark));
	return mem_printf("%s%s", name, mark);
}

/* The innermost function matters most, so the outer ones give way. */
static char *fitted_chain(const struct report *report, const struct chain *chain, size_t columns)
{
	size_t mark = chain->first < chain->last ? MIN(strlen("..." CHAIN_MARK), columns) : 0;
	char *text = fitted_name(report, chain->last, columns - mark);
	for (const struct tree_line *line = chain->last; line > chain->first; line--) {
		AUTO_FREE char *name = fitted_name(report, line - 1, MAX(columns, NAME_COLUMNS));
		bool fits = text_columns(name) + strlen(CHAIN_MARK) + text_columns(text) +
				    (line - 1 > chain->first ? mark : 0) <=
			    columns;
		AUTO_FREE char *inner = text;
		text = mem_printf("%s" CHAIN_MARK "%s", fits ? name : "...", inner);
		if (!fits)
			break;
	}
	return text;
}

/* What the other layout has in columns follows the name, if there is room. */
static char *fitted_details(const struct report *report, const struct chain *chain)
{
	const struct report_options *options = report->options;
	const struct row *row = &chain->last->row;
	struct source_position at = options->debug_info
					    ? symbol_position(report->symbolizer, row->symbol)
					    : (struct source_position){0};
	AUTO_FREE char *file = text_printable(!at.file              ? ""
					      : options->long_names ? at.file
								    : path_base_name(at.file));
	AUTO_FREE char *position = mem_printf("  %s:%u", file, at.line);
	AUTO_FREE char *address = mem_printf("  0x%" PRIx64, symbol_address(row->symbol));
	const struct image *image = chain->depth ? row->symbol->image : row->application;
	AUTO_FREE char *place = mem_printf("  (%s)", report_image_name(report, image));
	return mem_printf("%s%s%s", at.file ? position : "", options->addresses ? address : "",
			  !chain->depth || image != row->application ? place : "");
}

static void print_fitted_line(const struct report *report, const struct chain *chain,
			      size_t columns)
{
	AUTO(buffer_deinit) struct buffer text = {0};
	for (size_t i = 0; i < report->width; i++) {
		AUTO_FREE char *shares =
			mem_printf("%6.2f%% %6.2f%% ",
				   cost_percent(chain->last->row.costs[i], report->totals[i]),
				   cost_percent(chain->last->self[i], report->totals[i]));
		buffer_put_text(&text, shares);
	}
	size_t most = (columns - MIN(columns, text.count + NAME_COLUMNS));
	AUTO_FREE char *indent = chain->depth > most
					 ? mem_printf("%*s [%zu] ", (int)most, "", chain->depth)
					 : mem_printf("%*s ", (int)chain->depth, "");
	buffer_put_text(&text, indent);
	AUTO_FREE char *names = fitted_chain(report, chain, columns - MIN(columns, text.count));
	AUTO_FREE char *details = fitted_details(report, chain);
	bool has_room = text.count + text_columns(names) + text_columns(details) <= columns;
	buffer_put_text(&text, names);
	buffer_put_string(&text, has_room ? details : "");
	terminal_put_line(report->out, (const char *)text.items, columns);
}

static void print_fitted_heading(const struct report *report, size_t columns)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *heading = mem_check(open_memstream(&text, &size));
	layout_preamble(heading, report->profile, "");
	for (size_t i = 0; i < report->width; i++)
		fprintf(heading, "%*s", FITTED_CLASS_COLUMNS, "total    self ");
	fputs(" symbol name", heading);
	fclose(heading);
	for (char *rest = text; rest;)
		terminal_put_line(report->out, strsep(&rest, "\n"), columns);
}

void tree_text_print(const struct report *report, const struct tree_lines *lines)
{
	struct chains chains = {0};
	list_chains(report, lines, &chains);
	size_t columns = terminal_size_of(report->out).columns;
	if (!columns)
		print_whole(report, &chains);
	else if (!report->options->no_header)
		print_fitted_heading(report, columns);
	for (size_t i = 0; columns && i < chains.count; i++)
		print_fitted_line(report, &chains.items[i], columns);
	array_deinit(&chains);
}
