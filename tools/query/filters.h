/* The parts of a selection that need names. */
#ifndef OPKIT_QUERY_FILTERS_H
#define OPKIT_QUERY_FILTERS_H

#include "tools/query/profile.h"
#include "tools/query/selection.h"

/* Applies focus: and ignore:. Fails if they leave nothing. */
struct error *filter_by_frames(struct profile *profile, const struct selection *selection);

/* Whether -i and -e keep the symbol. */
bool symbol_is_wanted(struct profile *profile, struct symbol *symbol);

/* Who pays for a sample in inlined code. */
enum charging {
	CHARGE_CONTAINER,
	CHARGE_INLINED
};

/* The first of a location's frames that is shown; all later ones are too. */
static inline size_t location_innermost(const struct location *location, enum charging charging)
{
	return charging == CHARGE_INLINED ? 0 : location->frame_count - 1;
}

static inline struct symbol *location_payer(const struct location *location, enum charging charging)
{
	return charging == CHARGE_INLINED ? location->frames[0].symbol : location->symbol;
}

/* Drops the samples whose leaf -i and -e do not keep. It may leave none. */
void filter_by_leaf(struct profile *profile, enum charging charging);

#endif
