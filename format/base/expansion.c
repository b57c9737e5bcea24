#include "format/base/expansion.h"

#define TRUST_VARIABLE "OPKIT_ANY_EXPANSION"

static const struct {
	const char *name;
	uint32_t free, per_stored_byte;
} limits[EXPANSION_KINDS] = {
	[EXPANSION_WORK] = {"data", 32 << 20, 10000},
	[EXPANSION_TEXT] = {"text", 8 << 20, 256},
	[EXPANSION_ENTRIES] = {"functions, frames and other entries", 1 << 20, 16},
	[EXPANSION_NODES] = {"stacks", 1 << 19, 512},
	[EXPANSION_FILES] = {"bytes of files", 64 << 20, 100},
};

bool expansion_add(struct expansion *expansion, enum expansion_kind kind, uint64_t amount)
{
	uint64_t *made = &expansion->made[kind];
	if (__builtin_add_overflow(*made, amount, made))
		*made = UINT64_MAX;
	if (*made <= limits[kind].free + limits[kind].per_stored_byte * expansion->stored)
		return !expansion->excess;
	if (getenv(TRUST_VARIABLE))
		*made = 0;
	else
		expansion->excess = limits[kind].name;
	return !expansion->excess;
}

struct error *expansion_check(const struct expansion *expansion, const char *name)
{
	return expansion->excess
		       ? error_create("%s passes a limit: it expands to far more %s than a "
				      "recording of its size; if you trust it, set " TRUST_VARIABLE
				      "=1",
				      name, expansion->excess)
		       : NULL;
}
