#include <stdio.h>
#include <sys/param.h>

#include "format/base/map.h"
#include "format/elf/source_map.h"
#include "tools/opview/excerpt.h"
#include "tools/opview/listings.h"
#include "tools/query/model/profile.h"
#include "tools/query/source/sources.h"
#include "tools/query/spec/redactor.h"
#include "tools/query/symbolize/symbolizer.h"

enum {
	/* A function's last line is not known, so a little follows the last one with samples. */
	LINES_BEFORE = 2,
	LINES_AFTER = 6,
	REACH = 25,
};

struct used_line {
	uint64_t key;              /* the source's number and the line */
	const struct frame *frame; /* NULL for the line of the declaration */
};

struct used_lines {
	ARRAY_FIELDS(struct used_line);
};

static void add_line(struct function_excerpt *excerpt, struct image *image,
		     struct source_position at, const struct frame *frame, struct used_lines *ret)
{
	if (!at.file || !at.line)
		return;
	uint32_t source = sources_get(excerpt->sources, image, at.file)->number;
	array_push(ret, (struct used_line){map_pair(source, at.line), frame});
}

/* Takes the lines of that number off the front of the list, and returns their place, or 0. */
static uint32_t take_place(struct listings *listings, struct used_lines *lines, uint32_t number)
{
	uint32_t place = 0;
	for (; lines->count && (uint32_t)lines->items->key == number;
	     lines->items++, lines->count--) {
		if (!lines->items->frame)
			continue;
		place = place ? place : ++listings->places;
		map_put_number(&listings->line_place_by_frame, (uintptr_t)lines->items->frame,
			       place);
	}
	return place;
}

static void add_row(struct function_excerpt *excerpt, const struct source *source,
		    struct used_lines *lines, uint32_t number)
{
	char where[16];
	snprintf(where, sizeof(where), "%u", number);
	struct text_line text = number <= source->lines.count ? source->lines.items[number - 1]
							      : (struct text_line){0};
	excerpt_add_row(excerpt, take_place(excerpt->listings, lines, number), where, text, NULL);
}

static void add_text(struct function_excerpt *excerpt, const struct source *source,
		     struct used_lines *lines)
{
	AUTO(id_list_deinit) struct id_list marks = {0};
	array_for_each(line, lines)
		array_push(&marks, (uint32_t)line->key);
	uint32_t first = MAX((uint32_t)lines->items->key, LINES_BEFORE + 1) - LINES_BEFORE;
	uint64_t last =
		MIN(source->lines.count, (uint32_t)array_last(lines)->key + 0ULL + LINES_AFTER);
	size_t next = 0;
	for (uint32_t number = first; number <= last; number++) {
		if (!row_is_near_mark(&marks, &next, number, REACH)) {
			excerpt_add_gap(excerpt);
			number = (uint32_t)lines->items->key - REACH - 1;
		} else {
			add_row(excerpt, source, lines, number);
		}
	}
}

/* `lines` are all of one source. */
static void add_file(struct function_excerpt *excerpt, struct used_lines lines)
{
	struct source *source = excerpt->sources->all.items[lines.items->key >> 32];
	bool is_read = source->state != SOURCE_MISSING && source_read(excerpt->sources, source);
	const char *remark = "";
	if (source->state == SOURCE_WITHHELD)
		remark = "The file is withheld; opview --allow-source admits it.";
	else if (source->state == SOURCE_DIFFERS)
		remark = "The file differs from the one that was built, so its text is left out.";
	else if (!is_read)
		remark = "The file could not be read; opview --search-dirs says where it is.";
	else if ((uint32_t)array_last(&lines)->key > source->lines.count)
		remark = "Some lines are past the end of the file, so it is not the one that was "
			 "built.";
	else if (source->older_image)
		remark = "The file is newer than the program, so costs may stand at the wrong "
			 "lines.";
	else if (source->was_rewritten)
		remark = "The file was put in place after the build, which has no checksum to "
			 "confirm it.";
	struct redactor *redactor = excerpt->sources->symbolizer->query->redactor;
	excerpt_begin_block(excerpt, redact_path(redactor, source->path), remark);
	add_text(excerpt, source, &lines);
	while (lines.count)
		add_row(excerpt, source, &lines, (uint32_t)lines.items->key);
	excerpt_end_block(excerpt);
}

void excerpt_source(struct function_excerpt *excerpt)
{
	struct used_lines lines = {0};
	for (const struct use *use = excerpt->uses; use < excerpt->uses + excerpt->use_count;
	     use++) {
		const struct frame *frame = &use->location->frames[use->frame];
		add_line(excerpt, use->location->image, frame->at, frame, &lines);
	}
	struct symbol *symbol = excerpt->function->symbol;
	if (lines.count)
		add_line(excerpt, symbol->image,
			 symbol_position(excerpt->sources->symbolizer, symbol), NULL, &lines);
	array_sort(&lines, compare_leading_u64);
	for (size_t first = 0, end; first < lines.count; first = end) {
		end = array_count_up_to(&lines, lines.items[first].key | UINT32_MAX);
		add_file(excerpt, (struct used_lines){lines.items + first, end - first, 0});
	}
	array_deinit(&lines);
}
