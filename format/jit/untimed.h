/*
 * What held an address, by a file with no times, such as a perf map. All that is known of an entry
 * is the window in which it appeared, so at some moments several pieces are candidates.
 */
#ifndef OPKIT_JIT_UNTIMED_H
#define OPKIT_JIT_UNTIMED_H

#include "format/jit/code_file.h"
#include "format/jit/code_index.h"

/* The oldest is first. With none, nothing is known to be there. */
struct candidates {
	struct code_piece *const *items;
	size_t count;
};

/* Set `pieces` to those without times that code_index_find() gave, and zero the rest. */
struct untimed_walk {
	struct piece_list *pieces;
	bool lacks_older; /* some earlier pieces at the address may be missing */
	size_t possible, sure;
};

/* Puts the pieces in order. Of files that list the same code, it keeps the pieces of one. */
void untimed_walk_begin(struct untimed_walk *walk);
/* Times must not fall from call to call. The answer holds until *until_ns_ret. */
struct candidates untimed_walk_to(struct untimed_walk *walk, uint64_t time_ns,
				  uint64_t *until_ns_ret);

/* The file that certainly had not listed the address by this time, though it did later; or NULL. */
struct code_file *untimed_walk_late_file(const struct untimed_walk *walk, uint64_t time_ns);

/* "[ambiguous: A | B]", which the caller frees; or NULL if they are all one function. */
char *candidates_name(struct candidates candidates);

#endif
