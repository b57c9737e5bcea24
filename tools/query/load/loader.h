/* Reads archives, and counts the samples that a selection allows into a profile. */
#ifndef OPKIT_LOAD_LOADER_H
#define OPKIT_LOAD_LOADER_H

#include "tools/query/analysis/view.h"
#include "tools/query/load/replay.h"
#include "tools/query/model/profile.h"
#include "tools/query/spec/archives.h"
#include "tools/query/spec/selection.h"
#include "tools/query/symbolize/symbolizer.h"

struct loader;

/* All that it is given is borrowed. */
struct loader *loader_create(struct profile *profile, struct symbolizer *symbolizer,
			     const struct found_archives *archives,
			     const struct selection *selection, unsigned needs);
void loader_destroy(struct loader *loader);

/* Fails if no sample is selected, saying what there is. */
struct error *loader_read(struct loader *loader);
/* Reads the archives again, as far as they reached the first time, and passes on the view's
 * samples. */
struct error *loader_replay(struct loader *loader, const struct view *view,
			    const struct replay *replay);

#endif
