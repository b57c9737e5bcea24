/* A class's source map (JSR 45). Kotlin numbers inlined lines past the end of the class's file. */
#ifndef OPKIT_JIT_SMAP_H
#define OPKIT_JIT_SMAP_H

#include <stdbool.h>
#include <stdint.h>

#include "format/base/memory.h"

struct smap_range {
	uint64_t first_output; /* a line as the class has it */
	uint32_t first_input, count, outputs_each;
	const char *file; /* with its package's directory; NULL for lines that stand for nothing */
};

struct smap {
	const struct smap_range *ranges; /* sorted */
	size_t count;
};

/* Reads the first stratum, into the arena. What cannot be read gives no ranges. */
struct smap smap_parse(const char *text, struct arena *arena);

/* NULL if the line is not mapped, and then stays as it is. */
const struct smap_range *smap_translate(const struct smap *smap, uint32_t *line);

#endif
