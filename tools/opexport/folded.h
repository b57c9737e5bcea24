/* Folded stacks, as flame graph tools read them: "process;outermost;...;leaf COUNT". */
#ifndef OPKIT_OPEXPORT_FOLDED_H
#define OPKIT_OPEXPORT_FOLDED_H

#include "tools/opexport/export.h"

/* The profile has one class, and process names. */
struct error *folded_write(const struct export_job *job);

#endif
