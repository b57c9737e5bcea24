/* focus: and ignore:, which need names, and so come last in loading. */
#ifndef OPKIT_ANALYSIS_FRAME_FILTER_H
#define OPKIT_ANALYSIS_FRAME_FILTER_H

#include "tools/query/model/profile.h"
#include "tools/query/spec/selection.h"
#include "tools/query/symbolize/symbolizer.h"

/* Fails if they leave nothing. */
struct error *filter_by_frames(struct profile *profile, struct symbolizer *symbolizer,
			       const struct selection *selection);

#endif
