/* Big-endian reading and writing. Like a cursor, a writer remembers that it has failed. */
#ifndef OPKIT_MTRACE_BYTES_H
#define OPKIT_MTRACE_BYTES_H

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

/* Starts zeroed. Unlike a struct buffer, it does not end the process when memory runs out. */
struct bytes {
	uint8_t *data;
	size_t size, capacity;
	bool is_out_of_memory;
};

void bytes_deinit(struct bytes *bytes);

void bytes_put(struct bytes *bytes, const void *data, size_t size);
void bytes_put_string(struct bytes *bytes, const char *text);
void bytes_put_rest(struct bytes *bytes, struct cursor source);
void bytes_put_u8(struct bytes *bytes, uint8_t value);
void bytes_put_be16(struct bytes *bytes, uint16_t value);
void bytes_put_be32(struct bytes *bytes, uint32_t value);

/* These replace a number that was put earlier. */
void bytes_set_be16(struct bytes *bytes, size_t offset, uint16_t value);
void bytes_set_be32(struct bytes *bytes, size_t offset, uint32_t value);

#endif
