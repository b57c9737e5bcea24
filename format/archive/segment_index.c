#include "format/archive/segment_index.h"

#include <sys/param.h>
#include <zlib.h>

#include "format/archive/records.h"
#include "format/base/buffer.h"
#include "format/base/cursor.h"

enum {
	/* A smaller segment is decoded in no time. */
	LEAST_INDEXED = 2000,
	LEAST_TOTALLED = 10000,
	MOST_TOTALS = 60000,
	SEGMENT_BYTES_FOR_A_BYTE = 12,
};

uint32_t segment_digest(uint32_t digest, uint32_t chunk_checksum)
{
	uint8_t bytes[4];
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (uint8_t)(chunk_checksum >> (8 * i));
	return (uint32_t)crc32_z(digest, bytes, sizeof(bytes));
}

static uint32_t seal_of(const struct opa_index *index, uint32_t digest)
{
	const uint64_t numbers[] = {index->samples, index->first_ns, index->last_ns, index->end_ns,
				    index->totals_checksum};
	AUTO(buffer_deinit) struct buffer bytes = {0};
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		buffer_put_uint(&bytes, numbers[i], 8);
	return (uint32_t)crc32_z(digest, bytes.items, bytes.count);
}

/* zlib takes a null pointer as a request to start again. */
static uint64_t carry_on(uint64_t checksum, const uint8_t *bytes, size_t size)
{
	return size ? crc32_z((uLong)checksum, bytes, size) : checksum;
}

void index_builder_deinit(struct index_builder *builder)
{
	totals_deinit(&builder->totals);
	*builder = (struct index_builder){0};
}

void index_builder_add_chunk(struct index_builder *builder, uint32_t checksum, size_t size)
{
	builder->digest = segment_digest(builder->digest, checksum);
	builder->stored_size += size;
}

void index_builder_add_sample(struct index_builder *builder, const struct opa_recording *recording,
			      const struct opa_sample *sample, unsigned root,
			      const struct opa_frame *leaf)
{
	struct opa_index *index = &builder->index;
	uint64_t time_ns = sample->time_ns - sample->time_ns % recording->tick_ns;
	uint64_t length_ns = recording->events[sample->event].is_elapsed ? sample->weight : 0;
	index->first_ns = index->samples++ ? MIN(index->first_ns, time_ns) : time_ns;
	index->last_ns = MAX(index->last_ns, time_ns);
	index->end_ns = MAX(index->end_ns, time_ns + MIN(MAX(length_ns, 1), UINT64_MAX - time_ns));
	builder->lacks_totals |=
		!totals_suit(recording, sample, leaf) || builder->totals.list.count == MOST_TOTALS;
	if (builder->lacks_totals)
		return;
	/* A report may find names for the others, which then needs their addresses. */
	const struct opa_function *function = leaf->function;
	bool is_whole =
		function->size && (*function->name || function->image->kind == OPA_IMAGE_FILE);
	struct total *total =
		totals_add(&builder->totals, sample, root,
			   is_whole ? 2 * function->slot.number : 2 * leaf->slot.number + 1);
	total->leaf = function->slot.number;
	total->place = is_whole ? 0 : leaf->offset - function->start + 1;
	builder->lacks_totals = !is_whole && !total->place;
}

static void put_index(struct index_builder *builder, struct column_encoder *encoder,
		      struct buffer *payload)
{
	struct opa_index *index = &builder->index;
	index->totals_checksum = 0;
	for (size_t id = COLUMN_TASK; id < COLUMN_COUNT; id++)
		index->totals_checksum =
			carry_on(index->totals_checksum, encoder->columns[id].items,
				 encoder->columns[id].count);
	index->seal = seal_of(index, builder->digest);
	record_put_index(&encoder->columns[COLUMN_RECORDS], index);
	payload->count = 0;
	column_encoder_flush(encoder, payload);
	column_encoder_restart(encoder);
}

bool index_builder_finish(struct index_builder *builder, struct column_encoder *encoder,
			  struct buffer *payload)
{
	if (builder->has_arcs || builder->index.samples < LEAST_INDEXED)
		return false;
	if (!builder->lacks_totals && builder->index.samples >= LEAST_TOTALLED) {
		totals_put(&builder->totals, encoder->columns);
		put_index(builder, encoder, payload);
		if (payload->count <= builder->stored_size / SEGMENT_BYTES_FOR_A_BYTE)
			return true;
	}
	put_index(builder, encoder, payload);
	return true;
}

static bool parse_index(const struct chunk *chunk, struct column_decoder *decoder,
			struct segment_place *place)
{
	uint64_t kind;
	struct cursor body;
	column_decoder_restart(decoder);
	return column_decoder_load_some(decoder, cursor_over(chunk->payload, chunk->size),
					1U << COLUMN_RECORDS) &&
	       record_next(&decoder->columns[COLUMN_RECORDS], &kind, &body) &&
	       kind == RECORD_INDEX && record_parse_index(body, &place->index) &&
	       place->index.samples <= SEGMENT_MAX_INDEXED &&
	       place->index.seal == seal_of(&place->index, place->digest);
}

void segment_places_add(struct segment_places *places, const struct chunk *chunk, uint64_t offset,
			uint32_t recording, struct column_decoder *decoder)
{
	if (chunk->type == CHUNK_SEGMENT) {
		array_push(places, (struct segment_place){offset, .first_checksum = chunk->checksum,
							  .recording = recording});
		places->is_open = true;
	}
	if (!places->is_open)
		return;
	struct segment_place *place = array_last(places);
	if (chunk->type == CHUNK_SEGMENT || chunk->type == CHUNK_SAMPLES) {
		place->end_offset = offset + CHUNK_HEADER_SIZE + chunk->size;
		place->digest = segment_digest(place->digest, chunk->checksum);
		place->index_offset = 0;
	} else if (chunk->type == CHUNK_INDEX) {
		place->index_offset = parse_index(chunk, decoder, place) ? offset : 0;
	} else if (chunk->type == CHUNK_END || !(chunk->flags & CHUNK_OPTIONAL)) {
		places->is_open = false;
	}
}

bool segment_index_read_totals(const struct segment_place *place, const struct chunk *chunk,
			       struct totals *ret)
{
	AUTO(column_decoder_deinit) struct column_decoder decoder = {0};
	if (!column_decoder_load(&decoder, cursor_over(chunk->payload, chunk->size)))
		return false;
	uint64_t checksum = 0, samples = 0;
	for (size_t id = COLUMN_TASK; id < COLUMN_COUNT; id++)
		checksum = carry_on(checksum, decoder.columns[id].next, decoder.columns[id].left);
	if (checksum != place->index.totals_checksum || !totals_parse(decoder.columns, ret))
		return false;
	array_for_each(total, &ret->list)
		samples += total->samples;
	return samples == place->index.samples;
}
