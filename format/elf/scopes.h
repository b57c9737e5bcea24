/* The functions of a DWARF unit and what is inlined in them. libdw's own search misses many. */
#ifndef OPKIT_ELF_SCOPES_H
#define OPKIT_ELF_SCOPES_H

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "format/base/array.h"

/* Numbers below count from 1, and 0 means none. */

struct addr_range {
	uint64_t start, end;
	uint32_t owner;
	uint32_t enclosing; /* the range in which this one starts */
};

/* Ranges that may nest. It starts zeroed. */
struct range_index {
	ARRAY_FIELDS(struct addr_range);
};

/* An owner must have a higher number than the owners around it. */
void range_index_add(struct range_index *index, Dwarf_Die *die, uint32_t owner);
void range_index_finish(struct range_index *index);
uint32_t range_index_innermost(const struct range_index *index, uint64_t addr);

struct scope {
	Dwarf_Die die;
	uint32_t inlined_into;
};

struct scopes {
	ARRAY(struct scope) all;
	struct range_index ranges;
};

/* Fills zeroed scopes. False if the unit is damaged, which leaves what could be read. */
bool scopes_read(struct scopes *scopes, Dwarf_Die *unit);
void scopes_deinit(struct scopes *scopes);

#endif
