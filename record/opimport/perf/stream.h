/* The records of a perf.data in the order of the file, with those that are compressed unpacked. */
#ifndef OPKIT_PERF_STREAM_H
#define OPKIT_PERF_STREAM_H

#include <zstd.h>

#include "format/base/buffer.h"
#include "format/base/cursor.h"
#include "format/base/expansion.h"
#include "record/stream/perf_record.h"

/* The records that perf adds to the kernel's. */
enum {
	PERF_USER_ATTR = 64,
	PERF_USER_EVENT_TYPE = 65,
	PERF_USER_TRACING_DATA = 66,
	PERF_USER_BUILD_ID = 67,
	PERF_USER_FINISHED_ROUND = 68,
	PERF_USER_AUXTRACE = 71,
	PERF_USER_EVENT_UPDATE = 78,
	PERF_USER_FEATURE = 80,
	PERF_USER_COMPRESSED = 81,
	PERF_USER_COMPRESSED_PADDED = 83,
};

struct byte_window {
	struct buffer bytes;
	size_t used;
};

struct perf_stream {
	int fd;
	uint64_t offset, end; /* of the next byte to be read from the descriptor; of the records */
	struct byte_window stored, unpacked;
	uint64_t payload_size; /* still to be skipped, after the last record */
	ZSTD_DCtx *decompressor;
	ZSTD_inBuffer packed;
	bool may_unpack_more;
	struct expansion expansion; /* the records end at an excess */
	ARRAY(uint64_t) aligned;
	bool has_trace; /* of a processor, which is not decoded */
	char *flaw;     /* why the records ended early, or NULL */
};

/* The descriptor is borrowed, and stands at `offset`. `end` is UINT64_MAX if it is not known. */
void perf_stream_init(struct perf_stream *stream, int fd, uint64_t offset, uint64_t end);
void perf_stream_deinit(struct perf_stream *stream);

/* NULL at the end. The record is aligned, and valid until the next call. */
const struct perf_event_header *perf_stream_next(struct perf_stream *stream);

static inline struct cursor perf_body_of(const struct perf_event_header *header)
{
	return cursor_over(header + 1, header->size - sizeof(*header));
}

#endif
