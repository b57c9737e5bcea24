/*
 * A call tree turned over: from the functions with samples of their own, out to their callers. Only
 * the branches that are asked for are worked out.
 */
#ifndef OPKIT_ANALYSIS_BOTTOM_UP_H
#define OPKIT_ANALYSIS_BOTTOM_UP_H

#include "tools/query/analysis/call_tree.h"
#include "tools/query/model/profile.h"

/* A stack with samples of its own, on its way from the leaf to the root. */
struct climber {
	uint64_t key; /* the symbol_key() of where it is */
	uint32_t at, leaf;
};

struct bottom_up {
	const struct call_tree *tree;
	ARRAY(struct climber) climbers;
};

/* Some of the climbers, sorted by where they are. */
struct climber_run {
	size_t first, count;
};

/* Returns all climbers, at their leaves. */
struct climber_run bottom_up_init(struct bottom_up *up, const struct call_tree *tree);
void bottom_up_deinit(struct bottom_up *up);

/* Takes those at one function off a run that is not empty, and sets `sums` to their costs. */
struct climber_run bottom_up_take(const struct bottom_up *up, struct climber_run *rest,
				  struct cost *sums);
/* Moves them to their callers. Those that have none drop out. */
struct climber_run bottom_up_climb(struct bottom_up *up, struct climber_run run);

#endif
