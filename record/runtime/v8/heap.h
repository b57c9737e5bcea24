/* Reads V8's objects from a live process. Any pointer may be stale, so each is checked by type. */
#ifndef OPKIT_V8_HEAP_H
#define OPKIT_V8_HEAP_H

#include "format/base/buffer.h"
#include "format/base/map.h"
#include "record/os/remote.h"
#include "record/runtime/v8/layout.h"

enum {
	V8_WORD = 8,
	V8_ARRAY_LENGTH = 8,
	V8_ARRAY_DATA = 16,
	V8_HEADER_WORDS = 9,
};

/* Set the first two members, and zero the rest. */
struct v8_heap {
	const struct v8_layout *layout;
	struct remote *memory;
	struct map instance_type_by_map; /* plus 1; only of the maps that never move */
};

/* The first words of an object, read at one moment. */
struct v8_object {
	uint64_t pointer;
	enum v8_type type;
	uint16_t instance_type;
	uint64_t words[V8_HEADER_WORDS];
};

void v8_heap_deinit(struct v8_heap *heap);

/* Anything else is a small integer. */
static inline bool v8_is_pointer(uint64_t value)
{
	return value & 1;
}

static inline int32_t v8_integer(uint64_t value)
{
	return (int32_t)(value >> 32);
}

/* 0 if it cannot be read. */
static inline uint64_t v8_read_field(struct v8_heap *heap, uint64_t pointer, uint64_t offset)
{
	return v8_is_pointer(pointer) ? remote_number(heap->memory, pointer - 1 + offset, V8_WORD)
				      : 0;
}

static inline uint64_t v8_field(const struct v8_object *object, int32_t offset)
{
	return (uint32_t)offset < sizeof(object->words) ? object->words[offset / V8_WORD] : 0;
}

static inline uint32_t v8_half_field(const struct v8_object *object, int32_t offset)
{
	return (uint32_t)(v8_field(object, offset) >> (offset % V8_WORD ? 32 : 0));
}

enum v8_type v8_type_of_map(struct v8_heap *heap, uint64_t map);
/* A weak pointer will do. */
struct v8_object v8_read_object(struct v8_heap *heap, uint64_t pointer);

/* Appends the contents of a ByteArray. */
bool v8_read_bytes(struct v8_heap *heap, uint64_t pointer, struct buffer *ret);

/* Gets a string piece by piece, as Latin-1 or UTF-16: each unit has `width` bytes. */
typedef void v8_text_taker(void *context, const uint8_t *units, size_t count, size_t width);
/* False if it is no string, is longer than `limit`, or cannot be read to its end. */
bool v8_scan_string(struct v8_heap *heap, uint64_t pointer, size_t limit, v8_text_taker *take,
		    void *context);
/* As UTF-8, for the caller to free. NULL if it cannot be read. */
char *v8_read_name(struct v8_heap *heap, uint64_t pointer);

#endif
