/* CPython 3.10 to 3.14. Its context is the recording's struct python_probe. */
#ifndef OPKIT_PYTHON_PYTHON_RUNTIME_H
#define OPKIT_PYTHON_PYTHON_RUNTIME_H

#include "record/runtime/runtime.h"

extern const struct runtime_type python_runtime_type;

#endif
