/* Turns a client's line entries into the scopes of its code. */
#ifndef OPKIT_OPAGENT_LINES_H
#define OPKIT_OPAGENT_LINES_H

#include "agent/opagent/opagent.h"

/* Returns 0 or an errno value. Lines of code that is not live are dropped, which is no failure. */
int lines_log(const void *code, const struct debug_line_info *entries, size_t count);

#endif
