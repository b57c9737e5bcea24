/* The cost of each place, be it a source line or an address: its own, and that beneath it. */
#ifndef OPKIT_ANALYSIS_PLACES_H
#define OPKIT_ANALYSIS_PLACES_H

#include "tools/query/analysis/view.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/tally.h"

/* Both tallies have the same rows. */
struct places {
	struct tally self;
	struct tally beneath; /* in what it calls or inlines; once for each sample */
};

/* Gives the key of the place where a location's frame is, or false if it has none. */
typedef bool place_finder(void *context, const struct location *location, size_t frame,
			  uint64_t *key_ret);

void places_init(struct places *places, const struct view *view, place_finder *find, void *context);
void places_deinit(struct places *places);

#endif
