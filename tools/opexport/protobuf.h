/* The part of the protocol buffer wire format that pprof needs. */
#ifndef OPKIT_OPEXPORT_PROTOBUF_H
#define OPKIT_OPEXPORT_PROTOBUF_H

#include "format/base/buffer.h"

enum {
	PROTOBUF_VARINT = 0,
	PROTOBUF_SIZED = 2,
	PROTOBUF_TYPE_BITS = 3
};

/* A field that is left out reads as zero. */
static inline void protobuf_put_number(struct buffer *out, unsigned field, uint64_t number)
{
	if (!number)
		return;
	buffer_put_varint(out, field << PROTOBUF_TYPE_BITS | PROTOBUF_VARINT);
	buffer_put_varint(out, number);
}

static inline void protobuf_put_bytes(struct buffer *out, unsigned field, const void *bytes,
				      size_t size)
{
	buffer_put_varint(out, field << PROTOBUF_TYPE_BITS | PROTOBUF_SIZED);
	buffer_put_varint(out, size);
	buffer_put_bytes(out, bytes, size);
}

/* For a message, or a packed list of varints. It leaves `body` empty. */
static inline void protobuf_put_body(struct buffer *out, unsigned field, struct buffer *body)
{
	protobuf_put_bytes(out, field, body->items, body->count);
	body->count = 0;
}

#endif
