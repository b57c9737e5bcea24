#ifndef OPKIT_OPTOP_SOURCE_ROWS_H
#define OPKIT_OPTOP_SOURCE_ROWS_H

#include "tools/optop/state.h"

/* The lines of the page's function that are near a cost. Returns the hottest row. */
size_t source_rows_list(struct state *state);

#endif
