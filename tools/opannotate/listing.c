#include "tools/opannotate/listing.h"

#include <inttypes.h>

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/file.h"
#include "format/base/text.h"
#include "tools/query/output/layout.h"
#include "tools/query/symbolize/names.h"

#define BANNER_START "/* \n * Command line: "
#define HOT_PERCENT 5.0
#define WARM_PERCENT 0.5
#define COLOUR_HOT "\033[1;31m"
#define COLOUR_WARM "\033[33m"
#define COLOUR_BENEATH "\033[36m"
#define COLOUR_OFF "\033[0m"

enum {
	CLASS_WIDTH = 14,
	CLASS_GAP = 2
};

/* Assembly starts with the banner. Source ends with it, and starts with a line's prefix. */
static bool is_annotation(const char *path)
{
	AUTO(buffer_deinit) struct buffer contents = {0};
	if (!file_try_read(path, 1 << 30, &contents))
		return false;
	const char *text = (const char *)contents.items;
	const char *banner = memmem(text, contents.count, BANNER_START "opannotate ",
				    strlen(BANNER_START "opannotate "));
	size_t prefix = strspn(text, " 0123456789.e+-");
	return banner && (banner == text || (prefix >= CLASS_WIDTH && text[prefix] == ':'));
}

void annotator_init(struct annotator *annotator, const struct annotate_options *options,
		    const struct view *view)
{
	const struct profile *profile = view->profile;
	const char *no_colour = getenv("NO_COLOR");
	const char *terminal = getenv("TERM");
	bool is_terminal = !options->output_directory && isatty(STDOUT_FILENO);
	bool suits_colour = is_terminal && !(no_colour && *no_colour) &&
			    !(terminal && strcmp(terminal, "dumb") == 0);
	*annotator = (struct annotator){
		.options = options,
		.profile = profile,
		.symbolizer = view->symbolizer,
		.view = view,
		.sources = {.symbolizer = view->symbolizer},
		.width = profile->classes.count,
		.totals = view->totals,
		.symbols.width = profile->classes.count,
		.tree = {options->output_directory, "annotation", is_annotation},
		.out = stdout,
		.is_terminal = is_terminal,
		.has_colour = options->colouring == COLOUR_AUTO
				      ? suits_colour
				      : options->colouring == COLOUR_ALWAYS,
	};
	array_for_each(cell, &view->cells)
		tally_add_cell(&annotator->symbols, cell_leaf(profile, cell)->symbol->number,
			       profile, cell);
}

void annotator_deinit(struct annotator *annotator)
{
	sources_deinit(&annotator->sources);
	tally_deinit(&annotator->symbols);
}

bool annotator_read_source(struct annotator *annotator, struct source *source)
{
	bool is_new = !source->has_been_read;
	if (source_read(&annotator->sources, source)) {
		if (annotator->file && source != annotator->last_copied)
			output_file_copy_of(annotator->file, source_original(source));
		annotator->last_copied = source;
		return true;
	}
	/* In OProfile's words, which scripts filter on. */
	AUTO_FREE char *path = text_printable(source->path);
	if (is_new && source->state <= SOURCE_UNREADABLE)
		fprintf(stderr, "opannotate (warning): unable to open for reading: %s\n", path);
	return false;
}

static const char *finish_text(const struct annotator *annotator, const struct buffer *text)
{
	return arena_copy(&annotator->symbolizer->arena, text->items, text->count);
}

const char *listing_costs_text(const struct annotator *annotator, const struct cost *costs)
{
	AUTO(buffer_deinit) struct buffer text = {0};
	for (size_t i = 0; i < annotator->width; i++) {
		AUTO_FREE char *cell = mem_printf(
			"%*s%6" PRIu64 " %s", i ? CLASS_GAP : 0, "", cost_count(costs[i]),
			layout_percent(cost_percent(costs[i], annotator->totals[i])).text);
		buffer_put_text(&text, cell);
	}
	return finish_text(annotator, &text);
}

const char *listing_totals_comment(const struct annotator *annotator, const uint32_t *rows,
				   size_t count)
{
	const struct profile *profile = annotator->profile;
	AUTO(buffer_deinit) struct buffer text = {0};
	AUTO_FREE struct cost *sums = mem_zeroed(annotator->width, sizeof(*sums));
	buffer_put_text(&text, "/* ");
	for (size_t i = 0; i < count; i++) {
		const struct cost *costs = tally_costs(&annotator->symbols, rows[i]);
		costs_add(sums, costs, annotator->width);
		buffer_put_text(
			&text,
			symbol_name(
				annotator->symbolizer,
				profile->symbols.items[annotator->symbols.keys.items[rows[i]]]));
		buffer_put_text(&text, " ");
		if (count > 1) {
			buffer_put_text(&text, listing_costs_text(annotator, costs));
			buffer_put_text(&text, ", ");
		}
	}
	buffer_put_text(&text, "total: ");
	buffer_put_text(&text, listing_costs_text(annotator, sums));
	buffer_put_text(&text, " */");
	return finish_text(annotator, &text);
}

void listing_print_banner(const struct annotator *annotator)
{
	const struct annotate_options *options = annotator->options;
	FILE *out = annotator->out;
	fprintf(out, BANNER_START "%s\n * \n * Interpretation of command line:\n",
		options->command_line);
	if (options->assembly)
		fputs(" * Output annotated assembly listing with samples\n", out);
	else if (options->threshold > 0)
		fprintf(out,
			" * Output annotated source file with samples\n * Output files where "
			"samples count reach %g%% of the samples\n",
			options->threshold);
	else
		fputs(" * Output annotated source file with samples\n * Output all files\n", out);
	fputs(" * \n", out);
	layout_preamble(out, annotator->profile, " * ");
	fputs(" */\n", out);
}

void listing_print_unsampled(const struct annotator *annotator)
{
	const struct tally *symbols = &annotator->symbols;
	for (uint32_t row = 0; row < symbols->keys.count; row++) {
		const struct symbol *symbol =
			annotator->profile->symbols.items[symbols->keys.items[row]];
		if (symbol->image->stored.kind == OPA_IMAGE_UNSAMPLED)
			printf("%s :/* %s: no sample saw this, so it has no line */\n",
			       listing_costs_text(annotator, tally_costs(symbols, row)),
			       strcmp(symbol->raw_name, OPA_UNKNOWN_STACK_NAME) == 0
				       ? OPA_UNKNOWN_STACK_NAME
				       : OPA_UNSAMPLED_NAME);
	}
}

static bool has_cost(const struct annotator *annotator, const struct cost *costs)
{
	return costs && costs_have_samples(costs, annotator->width);
}

/* A pipe may lead to a terminal too. Bytes of other encodings than UTF-8 are kept. */
static bool has_controls(struct text_line line)
{
	const uint8_t *bytes = (const uint8_t *)line.text;
	for (size_t i = 0; i < line.length; i++)
		if ((bytes[i] && bytes[i] < ' ' && bytes[i] != '\t' && bytes[i] != '\f') ||
		    bytes[i] == 0x7f || (i && bytes[i - 1] == 0xc2 && (bytes[i] & 0xe0) == 0x80))
			return true;
	return false;
}

/* A file gets the bytes as they are. A terminal would obey control characters among them. */
static void print_text(const struct annotator *annotator, struct text_line line)
{
	if (annotator->options->output_directory ||
	    (!annotator->is_terminal && !has_controls(line))) {
		fwrite(line.text, 1, line.length, annotator->out);
		return;
	}
	AUTO_FREE char *copy = mem_check(strndup(line.text, line.length));
	for (char *rest = copy; rest;) {
		AUTO_FREE char *printable = text_printable(strsep(&rest, "\t"));
		fprintf(annotator->out, "%s%s", printable, rest ? "\t" : "");
	}
}

static const char *colour_of(const struct annotator *annotator, const struct cost *costs,
			     const char *hot, const char *warm)
{
	if (!annotator->has_colour || !costs)
		return "";
	if (costs_reach(costs, annotator->totals, annotator->width, HOT_PERCENT))
		return hot;
	return costs_reach(costs, annotator->totals, annotator->width, WARM_PERCENT) ? warm : "";
}

void listing_print_line(const struct annotator *annotator, const struct listed_line *line)
{
	FILE *out = annotator->out;
	const char *colour = colour_of(annotator, line->self, COLOUR_HOT, COLOUR_WARM);
	if (!line->is_label)
		fprintf(out, "%s%*s :", colour,
			(int)(annotator->width * (CLASS_WIDTH + CLASS_GAP) - CLASS_GAP),
			has_cost(annotator, line->self) ? listing_costs_text(annotator, line->self)
							: "");
	print_text(annotator, line->text);
	fputs(*colour ? COLOUR_OFF : "", out);
	if (line->comment)
		fprintf(out, " %s", line->comment);
	if (has_cost(annotator, line->beneath)) {
		colour = colour_of(annotator, line->beneath, COLOUR_BENEATH, COLOUR_BENEATH);
		fprintf(out, " %s/* beneath: %s */%s", colour,
			listing_costs_text(annotator, line->beneath), *colour ? COLOUR_OFF : "");
	}
	putc('\n', out);
}

static bool is_hot(const struct annotator *annotator, const struct listed_line *line)
{
	return has_cost(annotator, line->self) || has_cost(annotator, line->beneath);
}

void listing_print(const struct annotator *annotator, const struct listing *listing)
{
	const struct annotate_options *options = annotator->options;
	size_t last_hot = SIZE_MAX, next_hot = 0;
	bool has_skipped = false;
	for (size_t i = 0; i < listing->count; i++) {
		const struct listed_line *line = &listing->items[i];
		while (next_hot < listing->count &&
		       (next_hot < i || !is_hot(annotator, &listing->items[next_hot])))
			next_hot++;
		if (next_hot == i)
			last_hot = i;
		bool is_near = (last_hot != SIZE_MAX && i - last_hot <= options->context) ||
			       (next_hot < listing->count && next_hot - i <= options->context);
		if (options->has_context && !is_near && !line->comment) {
			has_skipped = true;
			continue;
		}
		if (has_skipped) {
			AUTO_FREE char *gap =
				line->number ? mem_printf("/* ... line %u: */", line->number)
					     : mem_strdup("/* ... */");
			struct listed_line marker = listed_text(gap);
			listing_print_line(annotator, &marker);
			has_skipped = false;
		}
		listing_print_line(annotator, line);
	}
}

void listing_note_missing_lines(const struct annotator *annotator)
{
	const struct profile *profile = annotator->profile;
	struct cost whole = {0}, lineless = {0};
	array_for_each(cell, &annotator->view->cells) {
		if (cell_leaf(profile, cell)->image->stored.kind == OPA_IMAGE_UNSAMPLED)
			continue;
		cost_add(&whole, cell->cost);
		if (!cell_leaf(profile, cell)->frames[0].at.file)
			cost_add(&lineless, cell->cost);
	}
	uint64_t all = cost_count(whole), without = cost_count(lineless);
	if (without && without == all)
		notes_add(annotator->symbolizer->notes,
			  "warning: no debug information was found for any sample; compile "
			  "with -g, install the debug files, or use --assembly");
	else if (without)
		notes_add(annotator->symbolizer->notes,
			  "note: %" PRIu64 " of %" PRIu64 " samples are in code with no line "
			  "information, and in no file's total",
			  without, all);
}
