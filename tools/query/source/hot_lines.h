/* The source lines that have samples of their own, hottest first. */
#ifndef OPKIT_SOURCE_HOT_LINES_H
#define OPKIT_SOURCE_HOT_LINES_H

#include "tools/query/model/profile.h"
#include "tools/query/model/tally.h"
#include "tools/query/source/sources.h"

struct hot_line {
	struct source *source;
	uint32_t number;
	const struct symbol *symbol; /* the innermost function, of one of its samples */
	const struct cost *costs;    /* for each class */
};

struct hot_lines {
	ARRAY_FIELDS(struct hot_line);
	struct tally tally;
};

/* A thread waits in a library, so elapsed time goes to the innermost line whose source is here. */
void hot_lines_init(struct hot_lines *lines, const struct cell_list *cells,
		    struct sources *sources);
void hot_lines_deinit(struct hot_lines *lines);

/* Fit to print, with spaces for tabs; empty if it cannot be had. The caller frees it. */
char *source_line_text(struct sources *sources, struct source *source, uint32_t number);

#endif
