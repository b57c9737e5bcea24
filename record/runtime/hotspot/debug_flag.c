#include "record/runtime/hotspot/debug_flag.h"

#include <string.h>
#include <sys/param.h>

enum {
	MAX_FLAGS = 8192,
	NAME_SIZE = 32,
	/* As in jvmFlag.hpp. Before JDK 17 a flag starts with its type, as a text. */
	TYPE_BOOL = 0,
	ORIGIN_MASK = 15,
	ORIGIN_DEFAULT = 0,
};

/* The address of its JVMFlag, or 0. */
static uint64_t find_entry(struct remote *memory, const struct hotspot_layout *layout,
			   const char *wanted)
{
	uint64_t flags = layout_fetch(layout, memory, 0, FLAGS);
	for (uint64_t i = MIN(layout_fetch(layout, memory, 0, FLAG_COUNT), MAX_FLAGS); i-- > 0;) {
		uint64_t flag = flags + i * layout->at[SIZEOF_FLAG];
		char name[NAME_SIZE];
		if (remote_string(memory, layout_fetch(layout, memory, flag, FLAG_NAME), name,
				  sizeof(name)) &&
		    strcmp(name, wanted) == 0)
			return flag;
	}
	return 0;
}

bool jvm_flag_find(struct remote *memory, const struct hotspot_layout *layout, const char *name,
		   struct debug_flag *ret)
{
	if (!layout->has[FLAG_VALUE] || !layout->has[FLAG_TYPE] || !layout->has[FLAG_ORIGIN])
		return false;
	struct remote_burst burst;
	remote_begin_burst(memory, &burst);
	uint64_t entry_addr = find_entry(memory, layout, name);
	remote_end_burst(memory);
	struct hotspot_object entry = {0};
	if (!remote_read(memory, entry_addr, entry.bytes, (size_t)layout->at[SIZEOF_FLAG]) ||
	    (layout->at[FLAG_TYPE] && layout_get(layout, &entry, FLAG_TYPE) != TYPE_BOOL))
		return false;
	uint64_t addr = layout_get(layout, &entry, FLAG_VALUE);
	uint8_t value;
	if (!remote_read(memory, addr, &value, 1) || value > 1)
		return false;
	uint64_t origin = layout_get(layout, &entry, FLAG_ORIGIN) & ORIGIN_MASK;
	*ret = (struct debug_flag){addr, value, origin == ORIGIN_DEFAULT};
	return true;
}
