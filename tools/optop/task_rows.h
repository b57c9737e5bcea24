#ifndef OPKIT_OPTOP_TASK_ROWS_H
#define OPKIT_OPTOP_TASK_ROWS_H

#include "tools/optop/state.h"

/* The processes or the threads to choose from, after a row for all of them. */
void task_rows_list(struct state *state);

#endif
