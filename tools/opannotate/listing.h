/* Prints lines of source or assembly with their costs, in OProfile's layout. */
#ifndef OPKIT_OPANNOTATE_LISTING_H
#define OPKIT_OPANNOTATE_LISTING_H

#include <stdio.h>

#include "format/base/output_file.h"
#include "tools/opannotate/options.h"
#include "tools/query/analysis/view.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/tally.h"
#include "tools/query/output/output_tree.h"
#include "tools/query/source/sources.h"
#include "tools/query/symbolize/symbolizer.h"

struct annotator {
	const struct annotate_options *options;
	const struct profile *profile;
	struct symbolizer *symbolizer;
	const struct view *view;
	struct sources sources;
	size_t width;
	const struct cost *totals;
	struct tally symbols; /* their own costs, by number */
	struct output_tree tree;
	struct output_file *file;         /* NULL unless one is being written in the tree */
	const struct source *last_copied; /* into that file */
	FILE *out;
	bool is_terminal, has_colour;
};

void annotator_init(struct annotator *annotator, const struct annotate_options *options,
		    const struct view *view);
void annotator_deinit(struct annotator *annotator);

/* As source_read(), but it also says at once which file is missing. */
bool annotator_read_source(struct annotator *annotator, struct source *source);

struct listed_line {
	struct text_line text;
	uint32_t number;                   /* in its source file, if it is being listed as one */
	const struct cost *self, *beneath; /* either may be NULL */
	const char *comment;               /* to put after the text, or NULL */
	bool is_label;                     /* it has no prefix */
};

struct listing {
	ARRAY_FIELDS(struct listed_line);
};

static inline void listing_deinit(struct listing *listing)
{
	array_deinit(listing);
}

static inline struct listed_line listed_text(const char *text)
{
	return (struct listed_line){.text = {text, strlen(text)}};
}

void listing_print_line(const struct annotator *annotator, const struct listed_line *line);
/* With --context, only the hot lines and their surroundings. */
void listing_print(const struct annotator *annotator, const struct listing *listing);
void listing_print_banner(const struct annotator *annotator);
void listing_note_missing_lines(const struct annotator *annotator);
/* On standard output, also when the rest goes to a tree. */
void listing_print_unsampled(const struct annotator *annotator);

/* "   811 89.5143" for each class. These two live in the profile's arena. */
const char *listing_costs_text(const struct annotator *annotator, const struct cost *costs);
/* The comment for the functions, given as rows of `symbols`, that start at one line. */
const char *listing_totals_comment(const struct annotator *annotator, const uint32_t *rows,
				   size_t count);

#endif
