#ifndef OPKIT_OPTOP_KEYS_H
#define OPKIT_OPTOP_KEYS_H

#include "tools/optop/state.h"

/* Takes what getch() gave. Returns whether the rows must be listed again. */
bool keys_handle(struct state *state, int key);

#endif
