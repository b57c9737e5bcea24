/* Runs the stages that make a profile, and releases what they have made. */
#ifndef OPKIT_QUERY_PROFILE_LOAD_H
#define OPKIT_QUERY_PROFILE_LOAD_H

#include "tools/query/options.h"
#include "tools/query/profile.h"
#include "tools/query/selection.h"

/* Fails if nothing is selected. Deinitialise the zeroed profile whatever the result. */
struct error *profile_load(struct profile *profile, struct query *query,
			   const struct selection *selection, unsigned needs);
void profile_deinit(struct profile *profile);

#endif
