/* A growing array of bytes, written in the encodings that a cursor reads. */
#ifndef OPKIT_BASE_BUFFER_H
#define OPKIT_BASE_BUFFER_H

#include <string.h>

#include "format/base/array.h"

struct buffer {
	ARRAY_FIELDS(uint8_t);
};

static inline void buffer_deinit(struct buffer *buffer)
{
	array_deinit(buffer);
}

static inline void buffer_put_bytes(struct buffer *buffer, const void *bytes, size_t size)
{
	if (!size)
		return;
	array_reserve(buffer, size);
	memcpy(buffer->items + buffer->count, bytes, size);
	buffer->count += size;
}

static inline void buffer_put_u8(struct buffer *buffer, uint8_t byte)
{
	array_push(buffer, byte);
}

static inline void buffer_put_uint(struct buffer *buffer, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		buffer_put_u8(buffer, (uint8_t)(value >> (8 * i)));
}

static inline void buffer_put_varint(struct buffer *buffer, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		buffer_put_u8(buffer, (uint8_t)(value | 0x80));
	buffer_put_u8(buffer, (uint8_t)value);
}

static inline void buffer_put_difference(struct buffer *buffer, uint64_t difference)
{
	buffer_put_varint(buffer, (difference << 1) ^ (0 - (difference >> 63)));
}

/* Without its NUL. */
static inline void buffer_put_text(struct buffer *buffer, const char *text)
{
	buffer_put_bytes(buffer, text, strlen(text));
}

/* With its NUL. */
static inline void buffer_put_string(struct buffer *buffer, const char *text)
{
	buffer_put_bytes(buffer, text, strlen(text) + 1);
}

#endif
