/* Pairs the functions of two versions of a script. Each side has only those that were sampled. */
#ifndef OPKIT_ANALYSIS_SCRIPT_ALIGNMENT_H
#define OPKIT_ANALYSIS_SCRIPT_ALIGNMENT_H

#include <stdbool.h>

#include "format/base/array.h"

struct script_place {
	uint32_t name, line, column;
	uint32_t pair;
	bool has_partner;
};

struct script_places {
	ARRAY_FIELDS(struct script_place);
};

int script_place_compare(const struct script_place *a, const struct script_place *b);

/* Both lists are in that order, with no repeats. A new place gets its old partner's `pair`. */
void script_align(struct script_places *old, struct script_places *new);

#endif
