/* Lists what the shown page holds. */
#ifndef OPKIT_OPTOP_ROWS_H
#define OPKIT_OPTOP_ROWS_H

#include "tools/optop/state.h"

/* Also puts the cursor back on what it was on. */
void rows_list(struct state *state);

/* For the files that list a page each. The text is copied. */
void rows_add_text(struct state *state, const char *text);
void rows_set_headings(struct state *state, const char *left, const char *right, const char *text);
/* From `first` on, by the left cost. */
void rows_sort(struct state *state, size_t first);
bool rows_search_finds(const struct state *state, const char *text);

#endif
