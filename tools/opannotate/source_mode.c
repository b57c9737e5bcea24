#include "tools/opannotate/source_mode.h"

#include <inttypes.h>

#include "format/archive/types.h"
#include "format/base/map.h"
#include "format/base/output_file.h"
#include "format/base/text.h"
#include "format/elf/source_map.h"
#include "tools/opannotate/options.h"
#include "tools/query/analysis/places.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/tally.h"
#include "tools/query/output/output_tree.h"
#include "tools/query/source/sources.h"
#include "tools/query/symbolize/symbolizer.h"

/* Something to show at a line: a row of the places, or of the annotator's symbols. */
struct mark {
	uint64_t line_key;
	uint32_t row;
};

struct mark_list {
	ARRAY_FIELDS(struct mark);
};

struct source_mode {
	struct annotator *annotator;
	struct places places;
	struct mark_list costs, function_starts;
	struct tally files; /* their own samples, by source number */
	struct tally ranks; /* in the same rows: what files are ordered and hidden by */
	struct id_list order;
};

static void source_mode_deinit(struct source_mode *mode)
{
	places_deinit(&mode->places);
	array_deinit(&mode->costs);
	array_deinit(&mode->function_starts);
	tally_deinit(&mode->files);
	tally_deinit(&mode->ranks);
	array_deinit(&mode->order);
}

static bool line_key(struct annotator *annotator, struct image *image, struct source_position at,
		     uint64_t *ret)
{
	if (at.file)
		*ret = map_pair(sources_get(&annotator->sources, image, at.file)->number + 1,
				at.line);
	return at.file;
}

static bool find_line(void *annotator, const struct location *location, size_t frame,
		      uint64_t *key_ret)
{
	return line_key(annotator, location->image, location->frames[frame].at, key_ret);
}

static int compare_marks(const void *left, const void *right)
{
	const struct mark *a = left, *b = right;
	return a->line_key != b->line_key ? COMPARE(a->line_key, b->line_key)
					  : COMPARE(a->row, b->row);
}

/* A thread waits in a library, so a file matters by what its dearest line has beneath it. */
static void rank_files(struct source_mode *mode)
{
	mode->ranks.width = mode->files.width;
	for (uint32_t row = 0; row < mode->files.keys.count; row++)
		tally_add(&mode->ranks, mode->files.keys.items[row],
			  tally_costs(&mode->files, row));
	for (uint32_t row = 0; row < mode->places.self.keys.count; row++) {
		const struct cost *beneath = tally_costs(&mode->places.beneath, row);
		struct cost *rank = tally_costs(
			&mode->ranks,
			tally_row(&mode->ranks, (mode->places.self.keys.items[row] >> 32) - 1));
		for (size_t i = 0; i < mode->ranks.width; i++)
			if (beneath[i].is_elapsed && beneath[i].weight > rank[i].weight)
				rank[i] = beneath[i];
	}
}

static void add_up(struct source_mode *mode)
{
	struct annotator *annotator = mode->annotator;
	places_init(&mode->places, annotator->view, find_line, annotator);
	for (uint32_t row = 0; row < mode->places.self.keys.count; row++) {
		uint64_t key = mode->places.self.keys.items[row];
		array_push(&mode->costs, (struct mark){key, row});
		tally_add(&mode->files, (key >> 32) - 1, tally_costs(&mode->places.self, row));
	}
	for (uint32_t row = 0; row < annotator->symbols.keys.count; row++) {
		struct symbol *symbol =
			annotator->profile->symbols.items[annotator->symbols.keys.items[row]];
		uint64_t key;
		if (line_key(annotator, symbol->image,
			     symbol_position(annotator->symbolizer, symbol), &key))
			array_push(&mode->function_starts, (struct mark){key, row});
	}
	rank_files(mode);
	array_sort(&mode->costs, compare_marks);
	array_sort(&mode->function_starts, compare_marks);
}

static struct source *source_of(const struct source_mode *mode, uint32_t file_row)
{
	return mode->annotator->sources.all.items[mode->files.keys.items[file_row]];
}

static bool is_listed(const struct source_mode *mode, uint32_t file_row)
{
	const struct annotator *annotator = mode->annotator;
	const struct annotate_options *options = annotator->options;
	const struct source *source = source_of(mode, file_row);
	const struct cost *costs = tally_costs(&mode->files, file_row);
	/* A file that only makes calls is worth showing, but not worth a warning. */
	return (source->state != SOURCE_MISSING || costs_have_samples(costs, annotator->width)) &&
	       costs_reach(tally_costs(&mode->ranks, file_row), annotator->totals, annotator->width,
			   options->threshold) &&
	       annotate_options_list_file(options, source->path);
}

static int hottest_first(const void *left, const void *right, void *context)
{
	const struct source_mode *mode = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	int order = costs_compare(tally_costs(&mode->ranks, a), tally_costs(&mode->ranks, b),
				  mode->files.width);
	return order ? order : strcmp(source_of(mode, a)->path, source_of(mode, b)->path);
}

struct mark_run {
	const struct mark_list *marks;
	size_t next, left;
};

static struct mark_run marks_in(const struct mark_list *marks, const struct source *source)
{
	size_t first = array_count_up_to(marks, map_pair(source->number, UINT32_MAX));
	size_t end = array_count_up_to(marks, map_pair(source->number + 1, UINT32_MAX));
	return (struct mark_run){marks, first, end - first};
}

/* The line that the run's next mark is at, or UINT64_MAX. */
static uint64_t next_line(struct mark_run run)
{
	return run.left ? (uint32_t)run.marks->items[run.next].line_key : UINT64_MAX;
}

static uint32_t take_row(struct mark_run *run)
{
	run->left--;
	return run->marks->items[run->next++].row;
}

static const char *take_totals(const struct annotator *annotator, struct mark_run *starts,
			       uint64_t number)
{
	AUTO(id_list_deinit) struct id_list rows = {0};
	while (next_line(*starts) == number) {
		uint32_t row = take_row(starts);
		array_push(&rows, row);
	}
	return rows.count ? listing_totals_comment(annotator, rows.items, rows.count) : NULL;
}

static void list_line(const struct source_mode *mode, struct listed_line line, uint64_t number,
		      struct mark_run *costs, struct mark_run *starts, struct listing *listing)
{
	if (next_line(*costs) == number) {
		uint32_t row = take_row(costs);
		line.self = tally_costs(&mode->places.self, row);
		line.beneath = tally_costs(&mode->places.beneath, row);
	}
	line.comment = take_totals(mode->annotator, starts, number);
	array_push(listing, line);
}

static void print_lines(const struct source_mode *mode, const struct source *source)
{
	struct annotator *annotator = mode->annotator;
	struct mark_run costs = marks_in(&mode->costs, source);
	struct mark_run starts = marks_in(&mode->function_starts, source);
	AUTO(listing_deinit) struct listing listing = {0};
	AUTO(listing_deinit) struct listing line_zero = {0};
	if (!next_line(costs) || !next_line(starts))
		list_line(mode, listed_text("<credited to line zero>"), 0, &costs, &starts,
			  &line_zero);
	for (uint32_t i = 0; i < source->lines.count; i++)
		list_line(mode,
			  (struct listed_line){.text = source->lines.items[i], .number = i + 1},
			  i + 1, &costs, &starts, &listing);
	/* These come last, so that the lines above keep their numbers. */
	while (costs.left || starts.left) {
		uint64_t number =
			next_line(costs) < next_line(starts) ? next_line(costs) : next_line(starts);
		const char *text = arena_take(
			&annotator->symbolizer->arena,
			mem_printf("<line %" PRIu64 ", past the end of this file>", number));
		list_line(mode, listed_text(text), number, &costs, &starts, &listing);
	}
	listing_print(annotator, &listing);
	listing_print(annotator, &line_zero);
}

static void print_file_total(const struct source_mode *mode, uint32_t file_row)
{
	AUTO_FREE char *path = text_printable(source_of(mode, file_row)->path);
	fprintf(mode->annotator->out,
		"/* \n * Total samples for file : \"%s\"\n * \n * %s\n */\n\n\n", path,
		listing_costs_text(mode->annotator, tally_costs(&mode->files, file_row)));
}

static void print_to_stream(const struct source_mode *mode, uint32_t file_row)
{
	struct annotator *annotator = mode->annotator;
	struct source *source = source_of(mode, file_row);
	print_file_total(mode, file_row);
	if (annotator_read_source(annotator, source)) {
		print_lines(mode, source);
		return;
	}
	for (struct mark_run starts = marks_in(&mode->function_starts, source); starts.left;)
		fprintf(annotator->out, " %s\n",
			take_totals(annotator, &starts, next_line(starts)));
}

static struct error *print_to_tree(const struct source_mode *mode, uint32_t file_row)
{
	struct annotator *annotator = mode->annotator;
	struct source *source = source_of(mode, file_row);
	if (!annotator_read_source(annotator, source))
		return NULL;
	AUTO(tree_file_deinit) struct tree_file file = {0};
	TRY(tree_file_create(&file, &annotator->tree, source->path));
	output_file_copy_of(&file.output, source_original(source));
	annotator->out = file.output.stream;
	print_lines(mode, source);
	print_file_total(mode, file_row);
	listing_print_banner(annotator);
	return tree_file_finish(&file, NULL);
}

struct error *source_mode_print(struct annotator *annotator)
{
	AUTO(source_mode_deinit)
	struct source_mode mode = {.annotator = annotator, .files.width = annotator->width};
	add_up(&mode);
	for (uint32_t row = 0; row < mode.files.keys.count; row++)
		if (is_listed(&mode, row))
			array_push(&mode.order, row);
	array_sort_with(&mode.order, hottest_first, &mode);
	listing_note_missing_lines(annotator);
	if (!annotator->options->output_directory)
		listing_print_banner(annotator);
	array_for_each(row, &mode.order) {
		if (annotator->options->output_directory)
			TRY(print_to_tree(&mode, *row));
		else
			print_to_stream(&mode, *row);
	}
	return NULL;
}
