/*
 * A growing array of bytes for code that runs in someone else's process. Running out of memory only
 * sets a flag, so one check covers a whole record. A zeroed one is empty.
 */
#ifndef OPKIT_AGENT_BYTES_H
#define OPKIT_AGENT_BYTES_H

#include "format/base/cursor.h"

struct bytes {
	uint8_t *data;
	size_t size, capacity;
	bool is_out_of_memory;
};

void bytes_deinit(struct bytes *bytes);

void bytes_put(struct bytes *bytes, const void *data, size_t size);
/* The part's failure carries over. */
void bytes_put_part(struct bytes *bytes, const struct bytes *part);
void bytes_put_rest(struct bytes *bytes, struct cursor source);
void bytes_put_string(struct bytes *bytes, const char *text);
void bytes_put_string_and_nul(struct bytes *bytes, const char *text);
void bytes_put_u8(struct bytes *bytes, uint8_t value);
void bytes_put_le32(struct bytes *bytes, uint32_t value);
void bytes_put_le64(struct bytes *bytes, uint64_t value);
void bytes_put_varint(struct bytes *bytes, uint64_t value);
void bytes_put_be16(struct bytes *bytes, uint16_t value);
void bytes_put_be32(struct bytes *bytes, uint32_t value);

/* These replace a number that was put earlier. */
void bytes_set_be16(struct bytes *bytes, size_t offset, uint16_t value);
void bytes_set_be32(struct bytes *bytes, size_t offset, uint32_t value);

#endif
