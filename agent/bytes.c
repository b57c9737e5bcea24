#include "agent/bytes.h"

#include <stdlib.h>

/* Keeps every size within a record's u32, and its double within a 32-bit size_t. */
enum {
	MAX_SIZE = 1 << 30
};

void bytes_deinit(struct bytes *bytes)
{
	free(bytes->data);
	*bytes = (struct bytes){0};
}

void bytes_put(struct bytes *bytes, const void *data, size_t size)
{
	if (!size || bytes->is_out_of_memory)
		return;
	if (size > bytes->capacity - bytes->size) {
		size_t capacity = 2 * bytes->size + size + 256;
		uint8_t *grown = size <= MAX_SIZE && bytes->size + size <= MAX_SIZE
					 ? realloc(bytes->data, capacity)
					 : NULL;
		if (!grown) {
			bytes->is_out_of_memory = true;
			return;
		}
		bytes->data = grown;
		bytes->capacity = capacity;
	}
	memcpy(bytes->data + bytes->size, data, size);
	bytes->size += size;
}

void bytes_put_part(struct bytes *bytes, const struct bytes *part)
{
	bytes_put(bytes, part->data, part->size);
	bytes->is_out_of_memory |= part->is_out_of_memory;
}

void bytes_put_string(struct bytes *bytes, const char *text)
{
	bytes_put(bytes, text, strlen(text));
}

void bytes_put_string_and_nul(struct bytes *bytes, const char *text)
{
	bytes_put(bytes, text, strlen(text) + 1);
}

void bytes_put_rest(struct bytes *bytes, struct cursor source)
{
	bytes_put(bytes, source.next, source.left);
}

void bytes_put_u8(struct bytes *bytes, uint8_t value)
{
	bytes_put(bytes, &value, sizeof(value));
}

void bytes_put_le32(struct bytes *bytes, uint32_t value)
{
	value = htole32(value);
	bytes_put(bytes, &value, sizeof(value));
}

void bytes_put_le64(struct bytes *bytes, uint64_t value)
{
	value = htole64(value);
	bytes_put(bytes, &value, sizeof(value));
}

void bytes_put_varint(struct bytes *bytes, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		bytes_put_u8(bytes, (uint8_t)(value | 0x80));
	bytes_put_u8(bytes, (uint8_t)value);
}

void bytes_put_be16(struct bytes *bytes, uint16_t value)
{
	value = htobe16(value);
	bytes_put(bytes, &value, sizeof(value));
}

void bytes_put_be32(struct bytes *bytes, uint32_t value)
{
	value = htobe32(value);
	bytes_put(bytes, &value, sizeof(value));
}

void bytes_set_be16(struct bytes *bytes, size_t offset, uint16_t value)
{
	value = htobe16(value);
	if (!bytes->is_out_of_memory)
		memcpy(bytes->data + offset, &value, sizeof(value));
}

void bytes_set_be32(struct bytes *bytes, size_t offset, uint32_t value)
{
	value = htobe32(value);
	if (!bytes->is_out_of_memory)
		memcpy(bytes->data + offset, &value, sizeof(value));
}
