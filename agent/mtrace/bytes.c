#include "agent/mtrace/bytes.h"

#include <stdlib.h>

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
		uint8_t *grown = realloc(bytes->data, capacity);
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

void bytes_put_string(struct bytes *bytes, const char *text)
{
	bytes_put(bytes, text, strlen(text));
}

void bytes_put_rest(struct bytes *bytes, struct cursor source)
{
	bytes_put(bytes, source.next, source.left);
}

void bytes_put_u8(struct bytes *bytes, uint8_t value)
{
	bytes_put(bytes, &value, sizeof(value));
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
