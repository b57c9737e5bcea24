/* Fills in a model's recordings, tracks, samples, counters and losses, on one time axis. */
#ifndef OPKIT_OPVIEW_SAMPLES_H
#define OPKIT_OPVIEW_SAMPLES_H

#include "tools/opview/model.h"

struct error *samples_gather(struct model *model);

#endif
