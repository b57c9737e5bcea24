/* Tells the waits of threads that have nothing to do from those that hold work up. */
#ifndef OPKIT_ANALYSIS_IDLE_H
#define OPKIT_ANALYSIS_IDLE_H

#include "format/base/notes.h"
#include "tools/query/model/profile.h"
#include "tools/query/spec/selection.h"
#include "tools/query/symbolize/symbolizer.h"

/* Marks the idle stacks, and applies `idle:`. Call it while the cells are as they were loaded. */
struct error *idle_select(struct profile *profile, struct symbolizer *symbolizer,
			  const struct selection *selection);
/* Names the tag if it was not given, and would change the picture. */
void idle_suggest(const struct profile *profile, const struct selection *selection,
		  struct notes *notes);

#endif
