/* Says what would give names to the rows that have none. */
#ifndef OPKIT_ANALYSIS_UNNAMED_H
#define OPKIT_ANALYSIS_UNNAMED_H

#include "tools/query/symbolize/symbolizer.h"

/* One note, for the binaries that matter most. Other kinds of code have notes of their own. */
void unnamed_note(struct symbolizer *symbolizer);

#endif
