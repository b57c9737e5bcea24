/* The model's stacks as one tree, with processes, inlined functions and gaps as frames. */
#ifndef OPKIT_OPVIEW_STACKS_H
#define OPKIT_OPVIEW_STACKS_H

#include "format/base/children.h"
#include "format/base/map.h"
#include "tools/opview/listings.h"
#include "tools/opview/model.h"

struct stack_frame {
	uint32_t function;
	uint32_t kind;
	/* Places in the listings, or 0. An address has its place on its innermost frame. */
	uint32_t line, instruction;
};

struct stack {
	uint32_t parent, frame;
};

/* It starts zeroed. Node 0 stands above the processes. A parent comes before its children. */
struct stacks {
	struct interner frames;
	ARRAY(struct stack) nodes;
	struct children node_by_frame;
	uint32_t *node_of_sample;
	bool has_folded;
};

/* What is given up for a page to fit. Zeroed, nothing is. */
struct detail {
	uint64_t tick_ns;       /* times are rounded down to a multiple */
	uint32_t folded_depth;  /* deeper than this, recursion is folded: see recursion.h */
	bool lacks_call_places; /* only leaves have places, which makes for fewer nodes */
	uint32_t least_samples; /* of a caller that is not pruned */
};

/* It heeds the folded depth and the places. */
void stacks_fill(struct stacks *stacks, const struct model *model, const struct listings *listings,
		 struct detail detail);
/* It is then as if zeroed. */
void stacks_deinit(struct stacks *stacks);

static inline struct stack_frame stacks_frame(const struct stacks *stacks, uint32_t node)
{
	struct stack_frame frame;
	memcpy(&frame, stacks->frames.keys.items[stacks->nodes.items[node].frame].bytes,
	       sizeof(frame));
	return frame;
}

/* How many samples are in or beneath each node. The caller frees it. */
uint32_t *stacks_count_samples(const struct stacks *stacks, const struct model *model);

/*
 * Puts one [pruned] frame in place of the callers that have fewer than `least` samples. Leaves
 * stay, so self costs do not change.
 */
void stacks_prune(struct stacks *stacks, const struct model *model, uint32_t least);

#endif
