/*
 * OProfile kept no stacks, only counts of how often one function stood right above another. Such
 * an arc adds to no total, and may count a sample many times.
 */
#ifndef OPKIT_MODEL_IMPORTED_ARCS_H
#define OPKIT_MODEL_IMPORTED_ARCS_H

#include "format/base/map.h"
#include "format/base/notes.h"
#include "tools/query/model/profile.h"

struct imported_arc {
	uint32_t context;
	struct location *caller, *callee;
	struct cost cost;
};

/* A profile has these if any of its recordings has arcs, whether or not they were asked for. */
struct imported_arcs {
	struct imported_arc_list {
		ARRAY_FIELDS(struct imported_arc);
	} list;
	struct interner keys;
};

/* Empty for nearly every profile. */
static inline const struct imported_arc_list *imported_arcs_of(const struct profile *profile)
{
	static const struct imported_arc_list none;
	return profile->imported_arcs ? &profile->imported_arcs->list : &none;
}

/* For the loader. */
struct imported_arcs *imported_arcs_ensure(struct profile *profile);
void imported_arcs_add(struct imported_arcs *arcs, const struct imported_arc *arc);
void imported_arcs_destroy(struct imported_arcs *arcs);
/* Drops the arcs of classes with no samples, or all if the selection goes by whole stacks. */
void imported_arcs_select(struct profile *profile, bool selects_by_stack, struct notes *notes);

/* Says what to know of samples without stacks. False if the arcs have nothing to do with those. */
bool imported_arcs_explain(const struct profile *profile, uint64_t samples_without_stacks,
			   struct notes *notes);

#endif
