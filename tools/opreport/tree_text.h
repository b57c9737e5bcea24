/* A call tree's lines, and their two layouts as text: in full, and fitted to a terminal. */
#ifndef OPKIT_OPREPORT_TREE_TEXT_H
#define OPKIT_OPREPORT_TREE_TEXT_H

#include "tools/opreport/report.h"
#include "tools/query/analysis/bottom_up.h"
#include "tools/query/model/profile.h"

struct tree_line {
	struct row row; /* its costs are the total */
	const struct cost *self;
	size_t depth;
	size_t parent;          /* one more than its index among the listed lines */
	bool is_recursive;      /* further calls of it have been folded into it */
	uint32_t node;          /* top-down */
	struct climber_run run; /* bottom-up */
};

struct tree_lines {
	ARRAY_FIELDS(struct tree_line);
};

void tree_text_print(const struct report *report, const struct tree_lines *lines);

#endif
