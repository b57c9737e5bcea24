/* Finds DebugNonSafepoints in a JVM's table of flags. */
#ifndef OPKIT_HOTSPOT_DEBUG_FLAG_H
#define OPKIT_HOTSPOT_DEBUG_FLAG_H

#include "record/os/remote.h"
#include "record/runtime/hotspot/layout.h"

struct debug_flag {
	uint64_t addr; /* of its one byte */
	bool is_on;
	bool is_default; /* it was not among the JVM's arguments */
};

/* False unless the table has a boolean flag of that name, whose byte holds 0 or 1. */
bool jvm_flag_find(struct remote *memory, const struct hotspot_layout *layout, const char *name,
		   struct debug_flag *ret);

static inline bool debug_flag_find(struct remote *memory, const struct hotspot_layout *layout,
				   struct debug_flag *ret)
{
	return jvm_flag_find(memory, layout, "DebugNonSafepoints", ret);
}

#endif
