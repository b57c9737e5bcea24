/* Runs the stages that make a profile. */
#ifndef OPKIT_LOAD_PROFILE_LOAD_H
#define OPKIT_LOAD_PROFILE_LOAD_H

#include "tools/query/model/profile.h"
#include "tools/query/spec/archives.h"
#include "tools/query/spec/options.h"
#include "tools/query/spec/selection.h"
#include "tools/query/symbolize/symbolizer.h"

/* It starts zeroed, and must not move. */
struct loaded_profile {
	struct found_archives found;
	struct profile profile;
	struct symbolizer symbolizer;
	struct loader *loader; /* NULL without NEED_REPLAY */
};

/* Fails if nothing is selected. Deinitialise it whatever the result. */
struct error *profile_load(struct loaded_profile *loaded, struct query *query,
			   const struct selection *selection, unsigned needs);
void loaded_profile_deinit(struct loaded_profile *loaded);

#endif
