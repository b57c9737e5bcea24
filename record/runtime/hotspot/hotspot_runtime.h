/* A live HotSpot JVM: its frames, its counters, and those of our agents in it. */
#ifndef OPKIT_HOTSPOT_HOTSPOT_RUNTIME_H
#define OPKIT_HOTSPOT_HOTSPOT_RUNTIME_H

#include "record/runtime/runtime.h"

extern const struct runtime_type hotspot_runtime_type;

#endif
