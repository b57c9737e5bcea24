#include "agent/draft.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

/* Keeps every size within a record's u32, and its double within a 32-bit size_t. */
enum {
	MAX_SIZE = 1 << 30
};

void draft_deinit(struct draft *draft)
{
	free(draft->bytes);
}

static bool reserve(struct draft *draft, size_t more)
{
	if (more > MAX_SIZE - draft->size)
		return false;
	size_t needed = draft->size + more;
	if (needed <= draft->capacity)
		return true;
	size_t capacity = needed + draft->size + 256;
	uint8_t *bytes = realloc(draft->bytes, capacity);
	if (!bytes)
		return false;
	draft->bytes = bytes;
	draft->capacity = capacity;
	return true;
}

void draft_put_bytes(struct draft *draft, const void *bytes, size_t size)
{
	if (!size)
		return;
	if (!reserve(draft, size)) {
		draft->has_failed = true;
		return;
	}
	memcpy(draft->bytes + draft->size, bytes, size);
	draft->size += size;
}

void draft_put_draft(struct draft *draft, const struct draft *part)
{
	draft_put_bytes(draft, part->bytes, part->size);
	draft->has_failed |= part->has_failed;
}

void draft_put_string(struct draft *draft, const char *text)
{
	draft_put_bytes(draft, text, strlen(text) + 1);
}

void draft_put_u32(struct draft *draft, uint32_t value)
{
	value = htole32(value);
	draft_put_bytes(draft, &value, sizeof(value));
}

void draft_put_u64(struct draft *draft, uint64_t value)
{
	value = htole64(value);
	draft_put_bytes(draft, &value, sizeof(value));
}

void draft_put_varint(struct draft *draft, uint64_t value)
{
	uint8_t bytes[10];
	size_t size = 0;
	do {
		bytes[size++] = (uint8_t)(value > 0x7f ? value | 0x80 : value);
		value >>= 7;
	} while (value);
	draft_put_bytes(draft, bytes, size);
}
