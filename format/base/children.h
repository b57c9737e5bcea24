/*
 * From a tree's node and a label to a number that is not 0. Most nodes have one child, which lies
 * in an array: a new chain of nodes then costs no hashing and no cache misses. It starts zeroed.
 */
#ifndef OPKIT_BASE_CHILDREN_H
#define OPKIT_BASE_CHILDREN_H

#include "format/base/map.h"

struct first_child {
	uint32_t label, number;
};

struct children {
	ARRAY(struct first_child) first;
	struct map later;
};

static inline void children_deinit(struct children *children)
{
	array_deinit(&children->first);
	map_deinit(&children->later);
}

/* 0 if there is none. */
static inline uint32_t children_find(const struct children *children, uint32_t node, uint32_t label)
{
	if (node >= children->first.count)
		return 0;
	struct first_child first = children->first.items[node];
	return !first.number || first.label == label
		       ? first.number
		       : (uint32_t)map_get(&children->later, map_pair(node, label)).number;
}

static inline void children_add(struct children *children, uint32_t node, uint32_t label,
				uint32_t number)
{
	const uint32_t ahead = 63;
	if (node >= children->first.count)
		*array_slot(&children->first, node | ahead) = (struct first_child){0};
	if (children->first.items[node].number)
		map_put_number(&children->later, map_pair(node, label), number);
	else
		children->first.items[node] = (struct first_child){label, number};
}

#endif
