/* A compiled method's table from addresses to scopes, and how far that table can be trusted. */
#ifndef OPKIT_HOTSPOT_PC_DESCS_H
#define OPKIT_HOTSPOT_PC_DESCS_H

#include "format/base/cursor.h"

/* It describes the code before its offset. `scope` is the innermost one's offset, or 0 for none. */
struct pc_desc {
	int64_t offset;
	uint32_t scope;
};

/* The first that lies beyond this offset in the code. If there is none, it has no scope. */
struct pc_desc pc_desc_after(struct cursor pcs, uint64_t offset);

/*
 * The offset up to which every instruction is described; 0 if only calls and safepoints are. Those
 * all have an oop map, so a PcDesc without one proves that the compiler recorded the other
 * instructions too. After the last such PcDesc come slow paths, for which it never does.
 */
uint64_t pc_descs_exact_size(struct cursor pcs, struct cursor oop_map_pairs);

enum {
	/* An ImmutableOopMapPair starts with its offset in the code. They are sorted by it. */
	OOP_MAP_PAIR_SIZE = 8
};

#endif
