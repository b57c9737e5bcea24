/* Any runtime that lists its code in a jitdump, a perf map or an agent's file. */
#ifndef OPKIT_JITDUMP_JITDUMP_RUNTIME_H
#define OPKIT_JITDUMP_JITDUMP_RUNTIME_H

#include "record/runtime/runtime.h"

extern const struct runtime_type jitdump_runtime_type;

#endif
