/*
 * Bounds-checked reading of untrusted little-endian bytes. Reading past the end yields zeros and
 * sets `overrun`, so one check covers a whole record.
 */
#ifndef OPKIT_BASE_CURSOR_H
#define OPKIT_BASE_CURSOR_H

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *next;
	size_t left;
	bool overrun;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){bytes, size, false};
}

/* NULL after an overrun. */
static inline const void *cursor_bytes(struct cursor *c, uint64_t size)
{
	if (size > c->left) {
		c->overrun = true;
		c->left = 0;
		return NULL;
	}
	const void *bytes = c->next;
	if (size) {
		c->next += size;
		c->left -= (size_t)size;
	}
	return bytes;
}

/* What lies from `offset` on. */
static inline struct cursor cursor_from(struct cursor c, uint64_t offset)
{
	cursor_bytes(&c, offset);
	return c;
}

static inline struct cursor cursor_slice(struct cursor *c, uint64_t size)
{
	const void *bytes = cursor_bytes(c, size);
	return (struct cursor){bytes, bytes ? (size_t)size : 0, c->overrun};
}

/* An unsigned number of 1 to 8 bytes. */
static inline uint64_t cursor_uint(struct cursor *c, size_t size)
{
	uint64_t value = 0;
	const void *bytes = cursor_bytes(c, size);
	if (bytes)
		memcpy(&value, bytes, size);
	return le64toh(value);
}

static inline uint8_t cursor_u8(struct cursor *c)
{
	return (uint8_t)cursor_uint(c, 1);
}

static inline uint16_t cursor_u16(struct cursor *c)
{
	return (uint16_t)cursor_uint(c, 2);
}

static inline uint32_t cursor_u32(struct cursor *c)
{
	return (uint32_t)cursor_uint(c, 4);
}

static inline uint64_t cursor_u64(struct cursor *c)
{
	return cursor_uint(c, 8);
}

/* Unsigned LEB128. */
static inline uint64_t cursor_varint(struct cursor *c)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(c);
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	c->overrun = true;
	return 0;
}

/* A zigzag varint, as a two's complement difference to add to another number. */
static inline uint64_t cursor_difference(struct cursor *c)
{
	uint64_t zigzag = cursor_varint(c);
	return (zigzag >> 1) ^ (0 - (zigzag & 1));
}

/* A string ended by NUL, borrowed from the input. */
static inline const char *cursor_string(struct cursor *c)
{
	size_t length = c->left ? strnlen((const char *)c->next, c->left) : 0;
	const char *text = cursor_bytes(c, length + 1);
	return text ? text : "";
}

#endif
