/* The terminal, through curses. */
#ifndef OPKIT_OPTOP_SCREEN_H
#define OPKIT_OPTOP_SCREEN_H

#include <stdio.h>

#include "tools/optop/state.h"

/* Keys come from `input`. */
struct error *screen_open(FILE *input);
void screen_close(void);

/* How many rows it has room for. */
size_t screen_row_count(void);
void screen_draw(struct state *state);

#endif
