/* The stages of loading that add what bundles and binaries know, once for each address. */
#ifndef OPKIT_SYMBOLIZE_FRAMES_H
#define OPKIT_SYMBOLIZE_FRAMES_H

#include "tools/query/model/profile.h"
#include "tools/query/symbolize/symbolizer.h"

/* Names the code that the recorder had no name for. */
void symbolize_unnamed(struct profile *profile, struct symbolizer *symbolizer);
/* Gives every location its frames. */
void symbolize_frames(struct profile *profile, struct symbolizer *symbolizer, unsigned needs);

#endif
