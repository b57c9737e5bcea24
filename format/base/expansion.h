/*
 * Keeps a small file from standing for a huge profile. What is made from it is counted, and may
 * grow only in step with the bytes that it takes as stored. docs/format.md has the figures.
 */
#ifndef OPKIT_BASE_EXPANSION_H
#define OPKIT_BASE_EXPANSION_H

#include <stdbool.h>
#include <stdint.h>

#include "format/base/error.h"

enum expansion_kind {
	EXPANSION_WORK, /* bytes that are gone through, and not kept */
	EXPANSION_TEXT, /* bytes that are kept */
	EXPANSION_ENTRIES,
	EXPANSION_NODES,
	EXPANSION_FILES, /* bytes that are unpacked */
	EXPANSION_KINDS,
};

/* What things count for as entries, by the memory that they take. */
enum {
	ENTRY_SMALL = 1,
	ENTRY_USUAL = 4,
	ENTRY_LARGE = 16,
};

/* It starts zeroed. */
struct expansion {
	uint64_t stored; /* its user raises this as it reads */
	uint64_t made[EXPANSION_KINDS];
	const char *excess; /* what has passed its limit, or NULL */
};

/* False from the first excess on. */
bool expansion_add(struct expansion *expansion, enum expansion_kind kind, uint64_t amount);

/* NULL unless there was an excess. */
struct error *expansion_check(const struct expansion *expansion, const char *name);

#endif
