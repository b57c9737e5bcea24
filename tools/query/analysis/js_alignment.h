/* Pairs the functions of two versions of a script. Each side has only those that were sampled. */
#ifndef OPKIT_ANALYSIS_JS_ALIGNMENT_H
#define OPKIT_ANALYSIS_JS_ALIGNMENT_H

#include <stdbool.h>

#include "format/base/array.h"

struct js_place {
	uint32_t name, line, column;
	uint32_t pair;
	bool has_partner;
};

struct js_places {
	ARRAY_FIELDS(struct js_place);
};

int js_place_compare(const struct js_place *a, const struct js_place *b);

/* Both lists are in that order, with no repeats. A new place gets its old partner's `pair`. */
void js_align(struct js_places *old, struct js_places *new);

#endif
