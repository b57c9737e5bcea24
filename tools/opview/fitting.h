/* Packs a model's stacks and samples with as much detail as there is room for. */
#ifndef OPKIT_OPVIEW_FITTING_H
#define OPKIT_OPVIEW_FITTING_H

#include "format/base/buffer.h"
#include "tools/opview/listings.h"
#include "tools/opview/model.h"
#include "tools/opview/stacks.h"

/* It starts zeroed. */
struct fitting {
	struct buffer tree, samples;
	struct detail detail;
};

/* The result is over `budget` bytes only if nothing more can be given up. */
void fitting_fill(struct fitting *fitting, const struct model *model,
		  const struct listings *listings, size_t budget);
void fitting_deinit(struct fitting *fitting);

#endif
