/*
 * Shortens a stack by leaving out the rounds of a recursion that only repeat calls made earlier in
 * it. Every call that it had is still there, and no other, so no function's or call's cost changes.
 */
#ifndef OPKIT_OPVIEW_RECURSION_H
#define OPKIT_OPVIEW_RECURSION_H

#include "format/base/map.h"

struct step {
	uint32_t key;   /* steps with the same key can stand for each other */
	uint32_t stack; /* a node of the profile, for its location */
};

/* It starts zeroed, and serves for one stack after another. */
struct folder {
	ARRAY(struct step) steps; /* outermost first */
	struct map stack_by_call;
	struct id_list position_of_key;
	uint64_t stacks;
};

/* Replaces the steps with what is left of them. */
void folder_fold(struct folder *folder);
void folder_deinit(struct folder *folder);

#endif
