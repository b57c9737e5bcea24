/* The runtimes whose frames opkit cannot read. All that it does is to say what would help. */
#ifndef OPKIT_FOREIGN_FOREIGN_RUNTIME_H
#define OPKIT_FOREIGN_FOREIGN_RUNTIME_H

#include "record/runtime/runtime.h"

extern const struct runtime_type foreign_runtime_type;

#endif
