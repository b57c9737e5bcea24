/*
 * An INDEX chunk says what time its segment covers, and may hold its totals. It only saves work:
 * one that does not prove to belong to its segment is ignored.
 */
#ifndef OPKIT_ARCHIVE_SEGMENT_INDEX_H
#define OPKIT_ARCHIVE_SEGMENT_INDEX_H

#include "format/archive/chunk.h"
#include "format/archive/columns.h"
#include "format/archive/totals.h"
#include "format/archive/types.h"
#include "format/base/buffer.h"

/* Carries on a CRC of the CRCs of a segment's chunks, which starts at 0. */
uint32_t segment_digest(uint32_t digest, uint32_t chunk_checksum);

/* For the segment that is being written. It starts zeroed. */
struct index_builder {
	struct opa_index index;
	struct totals totals;
	bool has_arcs, lacks_totals;
	uint32_t digest;
	uint64_t stored_size;
};

/* It is then as if zeroed. */
void index_builder_deinit(struct index_builder *builder);
void index_builder_add_chunk(struct index_builder *builder, uint32_t checksum, size_t size);
/* Once the segment has defined the sample's task and leaf. */
void index_builder_add_sample(struct index_builder *builder, const struct opa_recording *recording,
			      const struct opa_sample *sample, unsigned root,
			      const struct opa_frame *leaf);
/* False if the segment is not worth an index. The encoder's streams must be at their start. */
bool index_builder_finish(struct index_builder *builder, struct column_encoder *encoder,
			  struct buffer *payload);

/* Where a segment lies in its file, as far as its chunks follow each other. */
struct segment_place {
	uint64_t offset, end_offset;
	uint64_t index_offset; /* 0 without a sound index */
	struct opa_index index;
	uint32_t first_checksum, digest;
	uint32_t recording; /* its number in the file */
};

/* It starts zeroed. */
struct segment_places {
	ARRAY_FIELDS(struct segment_place);
	bool is_open; /* the last one may go on */
};

/* For each chunk that follows the last in sequence. Clear `is_open` at one that does not. */
void segment_places_add(struct segment_places *places, const struct chunk *chunk, uint64_t offset,
			uint32_t recording, struct column_decoder *decoder);

/* False unless the place's index has sound totals. */
bool segment_index_read_totals(const struct segment_place *place, const struct chunk *chunk,
			       struct totals *ret);

#endif
