/*
 * The source and assembly of the new side's functions, as JSON. They hold no costs: a row that
 * samples pass through is a numbered place, frames name their places, and the page adds them up.
 */
#ifndef OPKIT_OPVIEW_LISTINGS_H
#define OPKIT_OPVIEW_LISTINGS_H

#include "format/base/map.h"
#include "tools/opview/model.h"
#include "tools/query/output/json.h"

/* It starts zeroed. Places count from 1. */
struct listings {
	struct json source, assembly;   /* the members of an object, by function */
	struct map line_place_by_frame; /* by the address of a location's frame */
	struct map code_place_by_location;
	uint32_t places;
	struct string_list originals; /* of the text and the code; see output_file_copy_of() */
};

/* Takes the hottest functions first, until `budget` bytes of text are spent. */
void listings_fill(struct listings *listings, struct model *model, size_t budget);
void listings_deinit(struct listings *listings);

#endif
