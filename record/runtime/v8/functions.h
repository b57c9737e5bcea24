/* The functions of one process's scripts: their names, files and lines. */
#ifndef OPKIT_V8_FUNCTIONS_H
#define OPKIT_V8_FUNCTIONS_H

#include "format/archive/types.h"
#include "format/base/map.h"
#include "format/base/memory.h"
#include "record/runtime/v8/heap.h"

struct v8_function {
	struct opa_source source; /* its name is the raw one: see script_name.h */
	const struct v8_script *script;
	uint64_t closure;   /* of its last frame that no collection has cast doubt on */
	uint32_t sole_line; /* 0 unless all of it is on one */
};

/* Set `heap`, and zero the rest. */
struct v8_functions {
	struct v8_heap *heap;
	struct map script_by_key, function_by_key;
	struct arena arena;
	size_t size; /* in bytes, roughly */
};

/* It can be used again afterwards. */
void v8_functions_deinit(struct v8_functions *functions);

/* For a SharedFunctionInfo. NULL if that is gone, or has no script. */
struct v8_function *v8_functions_find(struct v8_functions *functions, uint64_t shared);

/* For a position in its script. 0 if that is not known. */
uint32_t v8_function_line(const struct v8_function *function, int64_t position);

#endif
