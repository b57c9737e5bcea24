/* Finds which symbols of an old and a new profile are the same function. */
#ifndef OPKIT_ANALYSIS_MATCHING_H
#define OPKIT_ANALYSIS_MATCHING_H

#include "tools/query/model/profile.h"
#include "tools/query/symbolize/symbolizer.h"

enum {
	OLD,
	NEW,
	SIDES
};

struct match {
	struct symbolizer *symbolizer;
	struct image *application; /* the symbol's own image if applications are merged */
	struct symbol *symbol;
	uint32_t pair;
};

struct match_list {
	ARRAY_FIELDS(struct match);
};

/*
 * Numbers the pairs from 0, through the new side and then the old. Unnamed functions of a build
 * that only one side has are one pair, and their symbol becomes the image's unknown code.
 */
void symbols_match(struct match_list sides[SIDES]);

#endif
