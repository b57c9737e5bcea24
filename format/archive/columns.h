/* A chunk's payload: columns of like values, each a zstd stream that runs through its segment. */
#ifndef OPKIT_ARCHIVE_COLUMNS_H
#define OPKIT_ARCHIVE_COLUMNS_H

#include <zstd.h>

#include "format/base/buffer.h"
#include "format/base/cursor.h"
#include "format/base/expansion.h"

/* These numbers are stored in archives. */
enum column {
	COLUMN_RECORDS,
	COLUMN_TASK,
	COLUMN_EVENT,
	COLUMN_CPU,
	COLUMN_TIME,
	COLUMN_WEIGHT,
	COLUMN_NODE_HIGH,
	COLUMN_NODE_LOW,
	COLUMN_STEP,
	COLUMN_STEP_EXTRA,
	COLUMN_CALL_OFFSET,
	COLUMN_LEAF,
	COLUMN_LEAF_OFFSET,
	COLUMN_FUNCTION_HIGH,
	COLUMN_FUNCTION_LOW,
	COLUMN_FUNCTION_IMAGE,
	COLUMN_START_HIGH,
	COLUMN_START_LOW,
	COLUMN_FUNCTION_SIZE,
	COLUMN_FUNCTION_NAME,
	COLUMN_CODE_FACTS,
	COLUMN_SCOPES,
	COLUMN_SOURCES,
	COLUMN_CODE,
	COLUMN_NAMINGS,
	COLUMN_CONTENTS,
	COLUMN_FOLDED,
	COLUMN_COUNT,
};

/* An attachment's contents wait until they are needed. */
enum {
	COLUMNS_BUT_CONTENTS = (1 << COLUMN_COUNT) - 1 - (1 << COLUMN_CONTENTS)
};

/* A step's byte: the callee's place in the high bits, the call site's in the low ones. */
enum {
	STEP_SITE_BITS = 5,
	STEP_SITE_MAX = 31,
	STEP_CALLEE_MAX = 7,
	STEP_SITE_LEAF = 0,
	STEP_SITE_NEW = 1,
};

/* What a reader accepts in one segment. The writer starts a new one long before. */
enum {
	SEGMENT_MAX_NODES = 1 << 21,
	SEGMENT_MAX_ENTRIES = 1 << 20, /* each of: images, tasks, frames, callee list entries */
	SEGMENT_MAX_TEXT = 64 << 20,   /* records and names, decompressed */
	SEGMENT_MAX_CODE = 64 << 20,
	SEGMENT_MAX_SCOPES = 1 << 22,
	SEGMENT_MAX_INDEXED = 1 << 18, /* samples; with more, it is decoded as it is read */
};

/* Both of these start zeroed. */
struct column_encoder {
	struct buffer columns[COLUMN_COUNT];
	ZSTD_CCtx *streams[COLUMN_COUNT];
	struct buffer compressed;
	int contents_level; /* that column is flushed only once */
};

struct column_decoder {
	struct cursor columns[COLUMN_COUNT];
	ZSTD_DCtx *streams[COLUMN_COUNT];
	struct buffer bytes;
	struct expansion *expansion; /* set it, unless the chunk has been counted before */
};

static inline size_t columns_text_size(const struct cursor *columns)
{
	return columns[COLUMN_RECORDS].left + columns[COLUMN_FUNCTION_NAME].left +
	       columns[COLUMN_SOURCES].left + columns[COLUMN_FOLDED].left;
}

static inline bool columns_overran(const struct cursor *columns)
{
	bool overrun = false;
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		overrun |= columns[i].overrun;
	return overrun;
}

size_t column_encoder_pending(const struct column_encoder *encoder);
/* Moves what the columns hold to the end of `payload`. */
void column_encoder_flush(struct column_encoder *encoder, struct buffer *payload);
void column_encoder_restart(struct column_encoder *encoder);
void column_encoder_deinit(struct column_encoder *encoder);

/*
 * Points the cursors at those columns of the payload that have a bit in `wanted`, which must stay
 * the same through a segment. False if it is malformed.
 */
bool column_decoder_load_some(struct column_decoder *decoder, struct cursor payload,
			      uint32_t wanted);

static inline bool column_decoder_load(struct column_decoder *decoder, struct cursor payload)
{
	return column_decoder_load_some(decoder, payload, COLUMNS_BUT_CONTENTS);
}
void column_decoder_restart(struct column_decoder *decoder);
void column_decoder_deinit(struct column_decoder *decoder);

#endif
