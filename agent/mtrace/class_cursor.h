/* What a cursor needs for class files, which are big-endian. */
#ifndef OPKIT_MTRACE_CLASS_CURSOR_H
#define OPKIT_MTRACE_CLASS_CURSOR_H

#include "agent/bytes.h"
#include "format/base/cursor.h"

#define OUT_OF_MEMORY "out of memory"

static inline uint16_t cursor_be16(struct cursor *c)
{
	return __builtin_bswap16(cursor_u16(c));
}

static inline uint32_t cursor_be32(struct cursor *c)
{
	return __builtin_bswap32(cursor_u32(c));
}

/* What was read between two states of one cursor. */
static inline struct cursor cursor_between(struct cursor before, struct cursor after)
{
	return cursor_over(before.next, before.left - after.left);
}

static inline bool cursor_ended_exactly(const struct cursor *c)
{
	return !c->overrun && !c->left;
}

#endif
