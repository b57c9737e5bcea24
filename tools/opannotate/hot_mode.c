#include "tools/opannotate/hot_mode.h"

#include <sys/param.h>

#include "format/base/notes.h"
#include "format/base/text.h"
#include "tools/opannotate/options.h"
#include "tools/query/model/tally.h"
#include "tools/query/output/terminal.h"
#include "tools/query/source/hot_lines.h"
#include "tools/query/source/sources.h"
#include "tools/query/symbolize/short_name.h"

enum {
	USUAL_LINES = 20,
	MAX_PLACE_COLUMNS = 32,
	MAX_NAME_COLUMNS = 28,
};

struct printer {
	struct annotator *annotator;
	size_t columns, place_columns, name_columns;
};

static char *place_of(const struct source *source, uint32_t number)
{
	AUTO_FREE char *file = text_printable(path_base_name(source->path));
	return mem_printf("%s:%u", file, number);
}

static int padding(const char *text, size_t columns)
{
	return (int)(columns - MIN(columns, text_columns(text)));
}

static void print_row(const struct printer *printer, const char *costs, const char *place,
		      const char *whole_name, const char *text)
{
	AUTO_FREE char *name = printer->columns ? name_clip(whole_name, printer->name_columns)
						: mem_strdup(whole_name);
	AUTO_FREE char *row = mem_printf("%s  %s%*s  %s%*s%s%s", costs, place,
					 padding(place, printer->place_columns), "", name,
					 *text ? padding(name, printer->name_columns) : 0, "",
					 *text ? "  " : "", text);
	terminal_put_line(printer->annotator->out, row, printer->columns);
}

static void print_line(const struct printer *printer, const struct hot_line *line)
{
	struct annotator *annotator = printer->annotator;
	const char *costs = listing_costs_text(annotator, line->costs);
	AUTO_FREE char *blank = mem_printf("%*s", (int)strlen(costs), "");
	AUTO_FREE char *own = source_line_text(&annotator->sources, line->source, line->number);
	uint64_t reach =
		line->number <= line->source->lines.count ? annotator->options->context : 0;
	uint64_t last =
		line->number + (reach ? MIN(reach, line->source->lines.count - line->number) : 0);
	for (uint64_t number = line->number - MIN(reach, line->number - 1); number <= last;
	     number++) {
		bool is_hot = number == line->number;
		AUTO_FREE char *place = place_of(line->source, (uint32_t)number);
		AUTO_FREE char *text =
			source_line_text(&annotator->sources, line->source, (uint32_t)number);
		print_row(printer, is_hot ? costs : blank, place,
			  is_hot ? symbol_short_name(annotator->symbolizer, line->symbol) : "",
			  reach ? text : own + strspn(own, " "));
	}
	if (reach)
		putc('\n', annotator->out);
}

struct error *hot_mode_print(struct annotator *annotator)
{
	const struct annotate_options *options = annotator->options;
	AUTO(hot_lines_deinit) struct hot_lines lines;
	hot_lines_init(&lines, &annotator->view->cells, &annotator->sources);
	struct printer printer = {annotator, terminal_size_of(annotator->out).columns,
				  strlen("line"), strlen("function")};
	size_t kept = 0, left_out = 0;
	array_for_each(line, &lines) {
		if (!annotate_options_list_file(options, line->source->path))
			continue;
		if (options->has_threshold ? !costs_reach(line->costs, annotator->totals,
							  annotator->width, options->threshold)
					   : kept == USUAL_LINES) {
			left_out++;
			continue;
		}
		lines.items[kept++] = *line;
		AUTO_FREE char *place = place_of(line->source, line->number);
		const char *name = symbol_short_name(annotator->symbolizer, line->symbol);
		printer.place_columns =
			MAX(printer.place_columns, MIN(text_columns(place), MAX_PLACE_COLUMNS));
		printer.name_columns =
			MAX(printer.name_columns, MIN(text_columns(name), MAX_NAME_COLUMNS));
	}
	if (printer.columns)
		printer.name_columns = MIN(printer.name_columns, printer.columns / 4);
	AUTO_FREE char *heading =
		mem_printf("%*s", (int)strlen(listing_costs_text(annotator, annotator->totals)),
			   "samples      %");
	if (kept)
		print_row(&printer, heading, "line", "function", "source");
	for (size_t i = 0; i < kept; i++)
		print_line(&printer, &lines.items[i]);
	if (!annotator->totals[0].is_elapsed || !lines.count)
		listing_note_missing_lines(annotator);
	if (left_out && !options->has_threshold)
		notes_add(annotator->symbolizer->notes,
			  "note: %zu cooler lines are left out; -t 0 lists all, and --source whole "
			  "files",
			  left_out);
	return NULL;
}
