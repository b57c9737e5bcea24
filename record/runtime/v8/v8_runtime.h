/* JavaScript frames in Node, read from outside. */
#ifndef OPKIT_V8_V8_RUNTIME_H
#define OPKIT_V8_V8_RUNTIME_H

#include "record/runtime/runtime.h"

extern const struct runtime_type v8_runtime_type;

#endif
