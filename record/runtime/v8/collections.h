/*
 * Counts the full collections of each isolate. Only these move or free code and functions, so
 * between two of them an address keeps its meaning.
 */
#ifndef OPKIT_V8_COLLECTIONS_H
#define OPKIT_V8_COLLECTIONS_H

#include "format/base/array.h"
#include "record/runtime/v8/heap.h"

struct v8_epoch {
	uint64_t owner; /* the address of V8's Heap; 0 if that cannot be read */
	int64_t begun, ended;
	int64_t ended_before;  /* as of the reading before, so also for what was read in between */
	uint64_t calm_from_ns; /* none has run since; UINT64_MAX while one does */
};

/* Set `heap`, and zero the rest. */
struct v8_collections {
	struct v8_heap *heap;
	ARRAY(struct v8_epoch) latest; /* the last used is first */
};

/* The Heap that an object belongs to. */
uint64_t v8_collections_owner(struct v8_collections *collections, uint64_t pointer);

struct v8_epoch v8_collections_read(struct v8_collections *collections, uint64_t owner);
/* As of the last reading. */
struct v8_epoch v8_collections_recall(const struct v8_collections *collections, uint64_t owner);

/* A calm counts from the first reading that finds it, so take some between samples too. */
void v8_collections_poll(struct v8_collections *collections);

#endif
