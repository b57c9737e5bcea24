#include "format/archive/columns.h"

#include "format/archive/chunk.h"

/* Level 19 would save 3% for ten times the work. Small tables keep twenty streams cheap. */
enum {
	COMPRESSION_LEVEL = 9,
	CODE_COMPRESSION_LEVEL = 3, /* machine code outweighs all the rest */
	WINDOW_LOG = 18,
	TABLE_LOG = 15,
	READER_WINDOW_LOG = 22,
	MAX_STREAMS_SIZE = 40 << 20,
};

size_t column_encoder_pending(const struct column_encoder *encoder)
{
	size_t size = 0;
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		size += encoder->columns[i].count;
	return size;
}

static ZSTD_CCtx *stream_create(const struct column_encoder *encoder, size_t id)
{
	ZSTD_CCtx *stream = mem_check(ZSTD_createCCtx());
	if (id == COLUMN_CONTENTS) {
		ZSTD_CCtx_setParameter(stream, ZSTD_c_compressionLevel, encoder->contents_level);
		ZSTD_CCtx_setParameter(stream, ZSTD_c_windowLog, READER_WINDOW_LOG);
		ZSTD_CCtx_setPledgedSrcSize(stream, encoder->columns[id].count);
		return stream;
	}
	ZSTD_CCtx_setParameter(stream, ZSTD_c_compressionLevel,
			       id == COLUMN_CODE ? CODE_COMPRESSION_LEVEL : COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(stream, ZSTD_c_windowLog, WINDOW_LOG);
	ZSTD_CCtx_setParameter(stream, ZSTD_c_hashLog, TABLE_LOG);
	ZSTD_CCtx_setParameter(stream, ZSTD_c_chainLog, TABLE_LOG);
	return stream;
}

static void compress(ZSTD_CCtx *stream, const struct buffer *column, struct buffer *out)
{
	ZSTD_inBuffer input = {column->items, column->count, 0};
	out->count = 0;
	for (size_t left = 1; left;) {
		array_reserve(out, ZSTD_compressBound(column->count));
		ZSTD_outBuffer output = {out->items, out->capacity, out->count};
		left = ZSTD_compressStream2(stream, &output, &input, ZSTD_e_flush);
		/* With valid parameters, only allocation can fail. */
		mem_check(ZSTD_isError(left) ? NULL : stream);
		out->count = output.pos;
	}
}

void column_encoder_flush(struct column_encoder *encoder, struct buffer *payload)
{
	for (size_t i = 0; i < COLUMN_COUNT; i++) {
		struct buffer *column = &encoder->columns[i];
		if (!column->count)
			continue;
		if (!encoder->streams[i])
			encoder->streams[i] = stream_create(encoder, i);
		compress(encoder->streams[i], column, &encoder->compressed);
		buffer_put_varint(payload, i);
		buffer_put_varint(payload, column->count);
		buffer_put_varint(payload, encoder->compressed.count);
		buffer_put_bytes(payload, encoder->compressed.items, encoder->compressed.count);
		column->count = 0;
	}
}

void column_encoder_restart(struct column_encoder *encoder)
{
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		if (encoder->streams[i])
			ZSTD_CCtx_reset(encoder->streams[i], ZSTD_reset_session_only);
}

void column_encoder_deinit(struct column_encoder *encoder)
{
	for (size_t i = 0; i < COLUMN_COUNT; i++) {
		ZSTD_freeCCtx(encoder->streams[i]);
		array_deinit(&encoder->columns[i]);
	}
	array_deinit(&encoder->compressed);
}

static bool decompress(struct column_decoder *decoder, size_t id, struct cursor stored, size_t size)
{
	if (!decoder->streams[id]) {
		decoder->streams[id] = mem_check(ZSTD_createDCtx());
		ZSTD_DCtx_setParameter(decoder->streams[id], ZSTD_d_windowLogMax,
				       READER_WINDOW_LOG);
	}
	/* The spare byte shows a column that is longer than it says. */
	ZSTD_inBuffer input = {stored.next, stored.left, 0};
	ZSTD_outBuffer output = {decoder->bytes.items + decoder->bytes.count, size + 1, 0};
	while (input.pos < input.size && output.pos <= size)
		if (ZSTD_isError(ZSTD_decompressStream(decoder->streams[id], &output, &input)))
			return false;
	decoder->bytes.count += size;
	decoder->columns[id] = cursor_over(output.dst, size);
	return output.pos == size;
}

static void free_streams(struct column_decoder *decoder)
{
	for (size_t i = 0; i < COLUMN_COUNT; i++) {
		ZSTD_freeDCtx(decoder->streams[i]);
		decoder->streams[i] = NULL;
	}
}

static bool streams_fit(struct column_decoder *decoder)
{
	size_t size = 0;
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		size += ZSTD_sizeof_DCtx(decoder->streams[i]);
	if (size > MAX_STREAMS_SIZE)
		free_streams(decoder);
	return size <= MAX_STREAMS_SIZE;
}

static bool is_kept(uint64_t id)
{
	return id == COLUMN_FOLDED || id == COLUMN_RECORDS || id == COLUMN_FUNCTION_NAME ||
	       id == COLUMN_SOURCES || id == COLUMN_CODE;
}

bool column_decoder_load_some(struct column_decoder *decoder, struct cursor payload,
			      uint32_t wanted)
{
	memset(decoder->columns, 0, sizeof(decoder->columns));
	struct cursor stored[COLUMN_COUNT] = {0};
	size_t sizes[COLUMN_COUNT] = {0}, total = 0, kept = 0;
	for (uint64_t lowest_id = 0; payload.left;) {
		uint64_t id = cursor_varint(&payload);
		uint64_t size = cursor_varint(&payload);
		struct cursor bytes = cursor_slice(&payload, cursor_varint(&payload));
		if (payload.overrun || id < lowest_id || id > UINT16_MAX ||
		    size > CHUNK_MAX_SIZE - total)
			return false;
		if (id < COLUMN_COUNT && wanted >> id & 1) {
			stored[id] = bytes;
			sizes[id] = (size_t)size;
		}
		total += (size_t)size;
		kept += is_kept(id) ? (size_t)size : 0;
		lowest_id = id + 1;
	}
	if (decoder->expansion && (!expansion_add(decoder->expansion, EXPANSION_WORK, total) ||
				   !expansion_add(decoder->expansion, EXPANSION_TEXT, kept)))
		return false;
	decoder->bytes.count = 0;
	array_reserve(&decoder->bytes, total + 1);
	for (size_t id = 0; id < COLUMN_COUNT; id++)
		if (stored[id].next &&
		    (!decompress(decoder, id, stored[id], sizes[id]) || !streams_fit(decoder)))
			return false;
	return true;
}

void column_decoder_restart(struct column_decoder *decoder)
{
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		if (decoder->streams[i])
			ZSTD_DCtx_reset(decoder->streams[i], ZSTD_reset_session_only);
}

void column_decoder_deinit(struct column_decoder *decoder)
{
	free_streams(decoder);
	array_deinit(&decoder->bytes);
}
