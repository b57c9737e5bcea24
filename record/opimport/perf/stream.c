#include "record/opimport/perf/stream.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#include "format/base/memory.h"

/* More than the largest record, and little enough to stay in the cache. */
enum {
	WINDOW_SIZE = 256 << 10
};

void perf_stream_init(struct perf_stream *stream, int fd, uint64_t offset, uint64_t end)
{
	*stream = (struct perf_stream){.fd = fd, .offset = offset, .end = end};
	array_reserve(&stream->stored.bytes, WINDOW_SIZE);
	array_reserve(&stream->unpacked.bytes, WINDOW_SIZE);
	array_reserve(&stream->aligned, UINT16_MAX / sizeof(uint64_t) + 1);
}

void perf_stream_deinit(struct perf_stream *stream)
{
	buffer_deinit(&stream->stored.bytes);
	buffer_deinit(&stream->unpacked.bytes);
	array_deinit(&stream->aligned);
	ZSTD_freeDCtx(stream->decompressor);
	free(stream->flaw);
}

static size_t unused_size(const struct byte_window *window)
{
	return window->bytes.count - window->used;
}

static void make_room(struct byte_window *window)
{
	memmove(window->bytes.items, window->bytes.items + window->used, unused_size(window));
	window->bytes.count -= window->used;
	window->used = 0;
}

static void give_up(struct perf_stream *stream, const char *flaw)
{
	if (!stream->flaw)
		stream->flaw = mem_printf("%s at byte %" PRIu64, flaw,
					  stream->offset - unused_size(&stream->stored));
}

static bool read_more(struct perf_stream *stream)
{
	struct buffer *bytes = &stream->stored.bytes;
	make_room(&stream->stored);
	size_t wanted = (size_t)MIN(WINDOW_SIZE - bytes->count, stream->end - stream->offset);
	ssize_t size = TEMP_FAILURE_RETRY(read(stream->fd, bytes->items + bytes->count, wanted));
	if (size < 0) {
		AUTO_FREE char *flaw = mem_printf("cannot be read (%s)", strerror(errno));
		give_up(stream, flaw);
		return false;
	}
	bytes->count += (size_t)size;
	stream->offset += (uint64_t)size;
	return size;
}

/* NULL unless the window holds a whole one. */
static const struct perf_event_header *take_record(struct perf_stream *stream,
						   struct byte_window *window)
{
	struct perf_event_header header;
	const void *bytes = window->bytes.items + window->used;
	if (unused_size(window) < sizeof(header))
		return NULL;
	memcpy(&header, bytes, sizeof(header));
	if (header.size < sizeof(header) || !header.type || header.type > UINT8_MAX)
		give_up(stream, "is garbled");
	if (stream->flaw || header.size > unused_size(window))
		return NULL;
	window->used += header.size;
	return (uintptr_t)bytes % sizeof(uint64_t)
		       ? memcpy(stream->aligned.items, bytes, header.size)
		       : bytes;
}

static void skip_payload(struct perf_stream *stream)
{
	do {
		size_t size = (size_t)MIN(stream->payload_size, unused_size(&stream->stored));
		stream->stored.used += size;
		stream->payload_size -= size;
	} while (stream->payload_size && read_more(stream));
}

static const struct perf_event_header *next_stored(struct perf_stream *stream)
{
	skip_payload(stream);
	const struct perf_event_header *header;
	while (!(header = take_record(stream, &stream->stored)) && !stream->flaw &&
	       read_more(stream))
		continue;
	if (!header &&
	    (unused_size(&stream->stored) || unused_size(&stream->unpacked) ||
	     stream->payload_size || (stream->end != UINT64_MAX && stream->offset < stream->end)))
		give_up(stream, "is cut short");
	return header;
}

/* All compressed records form one zstd stream, which they divide anywhere. */
static void unpack_more(struct perf_stream *stream)
{
	struct buffer *bytes = &stream->unpacked.bytes;
	make_room(&stream->unpacked);
	if (!stream->decompressor)
		stream->decompressor = mem_check(ZSTD_createDCtx());
	ZSTD_outBuffer out = {bytes->items, WINDOW_SIZE, bytes->count};
	if (ZSTD_isError(ZSTD_decompressStream(stream->decompressor, &out, &stream->packed)))
		give_up(stream, "has damaged compressed data");
	expansion_add(&stream->expansion, EXPANSION_WORK, out.pos - bytes->count);
	bytes->count = out.pos;
	stream->may_unpack_more = stream->packed.pos < stream->packed.size || out.pos == out.size;
}

static void begin_unpacking(struct perf_stream *stream, const struct perf_event_header *header)
{
	struct cursor c = perf_body_of(header);
	if (header->type == PERF_USER_COMPRESSED_PADDED) {
		uint64_t size = perf_take_u64(&c);
		c = cursor_slice(&c, size);
	}
	if (c.overrun)
		give_up(stream, "is garbled");
	/* The record may lie in the room that unpacked ones are aligned in. */
	const uint8_t *end = stream->stored.bytes.items + stream->stored.used;
	size_t distance = c.overrun ? 0 : (size_t)((const uint8_t *)header + header->size - c.next);
	stream->packed = (ZSTD_inBuffer){end - distance, c.left, 0};
	stream->may_unpack_more = true;
}

const struct perf_event_header *perf_stream_next(struct perf_stream *stream)
{
	while (!stream->flaw && !stream->expansion.excess) {
		const struct perf_event_header *header = take_record(stream, &stream->unpacked);
		if (header)
			return header;
		if (stream->may_unpack_more) {
			unpack_more(stream);
			continue;
		}
		if (!(header = next_stored(stream)))
			break;
		stream->expansion.stored += header->size;
		struct cursor c = perf_body_of(header);
		/* These two are followed by data that their size leaves out. */
		if (header->type == PERF_USER_TRACING_DATA) {
			stream->payload_size = perf_take_u32(&c);
		} else if (header->type == PERF_USER_AUXTRACE) {
			stream->payload_size = perf_take_u64(&c);
			stream->has_trace = true;
		} else if (header->type == PERF_USER_COMPRESSED ||
			   header->type == PERF_USER_COMPRESSED_PADDED) {
			begin_unpacking(stream, header);
		} else {
			return header;
		}
	}
	return NULL;
}
