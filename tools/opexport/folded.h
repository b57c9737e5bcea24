/* Folded stacks, as flame graph tools read them: "process;outermost;...;leaf COUNT". */
#ifndef OPKIT_OPEXPORT_FOLDED_H
#define OPKIT_OPEXPORT_FOLDED_H

#include <stdio.h>

#include "tools/query/filters.h"

/* The profile has one class, process names, and no applications. */
void folded_write(FILE *out, struct profile *profile, enum charging charging);

#endif
