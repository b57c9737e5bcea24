#include "tools/query/source/hot_lines.h"

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/map.h"
#include "format/base/text.h"

static bool find_line(struct sources *sources, const struct cell *cell, struct hot_line *ret)
{
	const struct profile *profile = sources->symbolizer->profile;
	*ret = (struct hot_line){0};
	for (uint32_t node = cell->node; node >= OPA_UNWIND_COUNT;
	     node = profile->nodes.items[node].parent) {
		const struct location *location = profile->nodes.items[node].location;
		for (size_t i = 0; i < location->frame_count; i++) {
			const struct frame *frame = &location->frames[i];
			struct source *source =
				frame->at.file && frame->at.line
					? sources_get(sources, location->image, frame->at.file)
					: NULL;
			bool is_usable = source && source->state == SOURCE_USABLE;
			if (source && (is_usable || !ret->source))
				*ret = (struct hot_line){source, frame->at.line, frame->symbol,
							 NULL};
			if (is_usable || !cell->cost.is_elapsed)
				return ret->source;
		}
	}
	return ret->source;
}

static int hottest_first(const void *left, const void *right, void *tally)
{
	const struct hot_line *a = left, *b = right;
	int order = costs_compare(a->costs, b->costs, ((const struct tally *)tally)->width);
	if (!order)
		order = strcmp(a->source->path, b->source->path);
	return order ? order : COMPARE(a->number, b->number);
}

void hot_lines_init(struct hot_lines *lines, const struct cell_list *cells, struct sources *sources)
{
	const struct profile *profile = sources->symbolizer->profile;
	*lines = (struct hot_lines){.tally.width = profile->classes.count};
	array_for_each(cell, cells) {
		struct hot_line line;
		if (find_line(sources, cell, &line) &&
		    tally_add_cell(&lines->tally, map_pair(line.source->number, line.number),
				   profile, cell) == lines->count)
			array_push(lines, line);
	}
	for (size_t row = 0; row < lines->count; row++)
		lines->items[row].costs = tally_costs(&lines->tally, row);
	array_sort_with(lines, hottest_first, &lines->tally);
}

void hot_lines_deinit(struct hot_lines *lines)
{
	array_deinit(lines);
	tally_deinit(&lines->tally);
}

char *source_line_text(struct sources *sources, struct source *source, uint32_t number)
{
	if (source->state == SOURCE_MISSING || !source_read(sources, source) || !number ||
	    number > source->lines.count)
		return mem_strdup("");
	const struct text_line *line = &source->lines.items[number - 1];
	AUTO(buffer_deinit) struct buffer text = {0};
	for (size_t i = 0; i < line->length; i++) {
		if (line->text[i] == '\t')
			buffer_put_bytes(&text, "    ", 4 - text.count % 4);
		else
			buffer_put_u8(&text, (uint8_t)line->text[i]);
	}
	buffer_put_u8(&text, 0);
	return text_printable((const char *)text.items);
}
