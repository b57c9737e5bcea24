/* Turns on DebugNonSafepoints in a live JVM. This is all that opkit ever writes to a process. */
#ifndef OPKIT_HOTSPOT_DEBUG_FLAG_H
#define OPKIT_HOTSPOT_DEBUG_FLAG_H

#include "record/hotspot/layout.h"

/* Where a process has its libjvm.so. */
struct libjvm_place {
	uint64_t code_start;
	uint64_t data_start, data_end; /* the segments that the file marks as writable */
};

struct libjvm_place libjvm_place_of(const struct elf_file *file, uint64_t code_start,
				    uint64_t load_bias);

/*
 * Call it once the JVM has parsed its arguments. A flag that the user has set stays as it is, and a
 * JVM that has ended is no error.
 */
struct error *debug_flag_turn_on(uint32_t pid, const struct hotspot_layout *layout,
				 const struct libjvm_place *libjvm);

#endif
