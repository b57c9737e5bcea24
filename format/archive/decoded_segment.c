#include "format/archive/decoded_segment.h"

#include <sys/param.h>

#include "format/archive/chunk.h"
#include "format/archive/columns.h"
#include "format/archive/records.h"
#include "format/archive/totals.h"
#include "format/base/cursor.h"

#define NOT_MERGED UINT32_MAX

enum {
	DICTIONARY_COLUMNS = 1 << COLUMN_RECORDS | 1 << COLUMN_FUNCTION_IMAGE |
			     1 << COLUMN_START_HIGH | 1 << COLUMN_START_LOW |
			     1 << COLUMN_FUNCTION_SIZE | 1 << COLUMN_FUNCTION_NAME |
			     1 << COLUMN_FOLDED
};

void decoded_segment_destroy(struct decoded_segment *segment)
{
	if (!segment)
		return;
	segment_decoder_deinit(&segment->decoder);
	array_deinit(&segment->samples);
	array_deinit(&segment->chunk_ends);
	array_deinit(&segment->whole_functions);
	array_deinit(&segment->merged_leaves);
	free(segment);
}

static bool is_named(void *context, const struct opa_segment *segment,
		     const struct opa_function *function)
{
	(void)context;
	(void)segment;
	return *function->name;
}

static bool take_records(struct decoded_segment *segment, struct cursor *records, bool is_first)
{
	struct segment_decoder *decoder = &segment->decoder;
	struct cursor body;
	for (uint64_t kind; record_next(records, &kind, &body);) {
		if (is_first && kind == RECORD_RECORDING)
			return record_parse_recording(body, &decoder->arena, &segment->recording);
		if (is_first || kind == RECORD_ARC ||
		    (kind == RECORD_IMAGE && !segment_decoder_add_image(decoder, body)) ||
		    (kind == RECORD_TASK && !segment_decoder_add_task(decoder, body)))
			return false;
	}
	return !is_first && !records->overrun;
}

static bool take_samples(struct decoded_segment *segment, struct cursor *columns)
{
	while (columns[COLUMN_TASK].left) {
		struct opa_read_sample read;
		if (segment->samples.count == SEGMENT_MAX_INDEXED ||
		    !segment_decoder_next(&segment->decoder, columns, &read))
			return false;
		const struct opa_sample *sample = &read.sample;
		array_push(&segment->samples,
			   (struct decoded_sample){sample->time_ns, sample->weight,
						   sample->task->slot.number, read.callers,
						   read.leaf, 1, sample->cpu,
						   (uint16_t)sample->event, false});
		segment->last_ns = MAX(segment->last_ns, sample->time_ns);
	}
	array_push(&segment->chunk_ends, (uint32_t)segment->samples.count);
	segment->sample_count = segment->samples.count;
	return true;
}

/* With stored totals, only as far as its images, tasks and functions. */
static bool take_chunks(struct decoded_segment *segment, struct chunk_scanner *scanner)
{
	AUTO(column_decoder_deinit)
	struct column_decoder decoder = {.expansion = &segment->expansion};
	struct cursor *columns = decoder.columns;
	uint32_t wanted = segment->has_stored_totals ? DICTIONARY_COLUMNS : COLUMNS_BUT_CONTENTS;
	uint32_t digest = 0;
	uint64_t text = 0, code = 0;
	scanner->next_offset = segment->place.offset;
	scanner->size = MIN(scanner->size, segment->place.end_offset);
	for (struct chunk chunk; chunk_scanner_next(scanner, &chunk);) {
		bool is_first = scanner->chunk_offset == segment->place.offset;
		if (!is_first && chunk.type != CHUNK_SAMPLES)
			continue;
		digest = segment_digest(digest, chunk.checksum);
		segment->expansion.stored = scanner->next_offset;
		if (!column_decoder_load_some(&decoder, cursor_over(chunk.payload, chunk.size),
					      wanted))
			return false;
		text += columns_text_size(columns);
		code += columns[COLUMN_CODE].left;
		if (text > SEGMENT_MAX_TEXT || code > SEGMENT_MAX_CODE ||
		    !take_records(segment, &columns[COLUMN_RECORDS], is_first))
			return false;
		if (!is_first && !(segment->has_stored_totals ? segment_decoder_add_functions(
									&segment->decoder, columns)
							      : take_samples(segment, columns)))
			return false;
	}
	return digest == segment->place.digest && !scanner->damaged_bytes &&
	       !segment->expansion.excess;
}

static void use_totals(struct decoded_segment *segment, const struct totals *totals,
		       uint64_t time_ns)
{
	array_deinit(&segment->samples);
	segment->chunk_ends.count = 0;
	array_for_each(total, &totals->list)
		array_push(&segment->samples,
			   (struct decoded_sample){time_ns, total->weight, total->task, total->root,
						   total->leaf, (uint32_t)total->samples,
						   OPA_UNKNOWN_CPU, (uint16_t)total->event,
						   total->is_uneven});
}

static void add_up(struct decoded_segment *segment)
{
	const struct opa_segment *tables = &segment->decoder.tables;
	AUTO(totals_deinit) struct totals totals = {0};
	array_for_each(decoded, &segment->samples) {
		const struct opa_sample sample = {decoded->time_ns, decoded->weight,
						  tables->tasks.items[decoded->task],
						  decoded->event, decoded->cpu};
		if (!totals_suit(&segment->recording, &sample, tables->frames.items[decoded->leaf]))
			return;
		totals_add(&totals, &sample, tables->nodes.items[decoded->callers].unwind_status,
			   decoded->leaf)
			->leaf = decoded->leaf;
	}
	use_totals(segment, &totals, segment->last_ns);
}

static bool place_stored_totals(struct decoded_segment *segment, struct totals *totals)
{
	const struct opa_segment *tables = &segment->decoder.tables;
	array_for_each(total, &totals->list) {
		total->leaf = segment_decoder_add_leaf(&segment->decoder, total->leaf,
						       total->place ? total->place - 1 : 0);
		const struct opa_sample sample = {.event = total->event, .cpu = OPA_UNKNOWN_CPU};
		if (!total->leaf || total->task >= tables->tasks.count ||
		    total->event >= segment->recording.event_count ||
		    !totals_suit(&segment->recording, &sample, tables->frames.items[total->leaf]))
			return false;
		if (!total->place)
			array_push(&segment->whole_functions, total->leaf);
	}
	use_totals(segment, totals, segment->last_ns);
	return true;
}

static bool decode(struct decoded_segment *segment, const struct segment_job *job)
{
	AUTO(chunk_scanner_deinit) struct chunk_scanner scanner;
	struct error *error = chunk_scanner_init(&scanner, job->path);
	bool is_open = !error;
	error_destroy(error);
	if (!is_open)
		return false;
	AUTO(totals_deinit) struct totals totals = {0};
	const struct segment_place *place = &job->place;
	struct chunk index;
	segment->has_stored_totals = job->use == SEGMENT_TOTALLED && place->index_offset &&
				     place->index_offset < scanner.size &&
				     chunk_scanner_read_at(&scanner, place->index_offset, &index) &&
				     segment_index_read_totals(place, &index, &totals);
	if (!segment->has_stored_totals)
		segment->sample_count = segment->last_ns = 0;
	if (!take_chunks(segment, &scanner))
		return false;
	if (segment->has_stored_totals)
		return place_stored_totals(segment, &totals);
	if (job->use == SEGMENT_TOTALLED)
		add_up(segment);
	return true;
}

struct decoded_segment *decoded_segment_create(const struct segment_job *job)
{
	struct decoded_segment *segment = mem_zeroed(1, sizeof(*segment));
	segment->place = job->place;
	segment->sample_count = job->place.index.samples;
	segment->last_ns = job->place.index.last_ns;
	segment_decoder_init(&segment->decoder, &segment->recording, 0, &segment->expansion);
	segment->decoder.leaf_merging.suits = job->merges_leaves ? is_named : NULL;
	if (job->use == SEGMENT_SKIPPED || decode(segment, job))
		return segment;
	decoded_segment_destroy(segment);
	return NULL;
}

/* A reader goes by the first segment of a recording, whatever the later ones say. */
static bool decodes_alike(const struct opa_recording *a, const struct opa_recording *b)
{
	bool is_alike = a->tick_ns == b->tick_ns && a->event_count == b->event_count;
	for (size_t i = 0; is_alike && i < a->event_count; i++)
		is_alike = a->events[i].frequency_hz == b->events[i].frequency_hz &&
			   a->events[i].is_elapsed == b->events[i].is_elapsed;
	return is_alike;
}

bool decoded_segment_adopt(struct decoded_segment *segment, const struct opa_recording *recording,
			   uint64_t serial, struct opa_leaf_merging leaf_merging)
{
	struct opa_segment *tables = &segment->decoder.tables;
	if (segment->samples.count && !decodes_alike(&segment->recording, recording))
		return false;
	tables->recording = recording;
	tables->serial = serial;
	if (!segment->has_stored_totals) {
		segment->leaf_merging = leaf_merging;
		return true;
	}
	array_for_each(frame, &segment->whole_functions)
		if (!leaf_merging.suits ||
		    !leaf_merging.suits(leaf_merging.context, tables,
					tables->frames.items[*frame]->function))
			return false;
	return true;
}

uint64_t decoded_segment_pass_chunk(struct decoded_segment *segment, uint64_t end_offset)
{
	if (segment->chunks_passed < segment->chunk_ends.count)
		segment->end = segment->chunk_ends.items[segment->chunks_passed++];
	if (end_offset != segment->place.end_offset)
		return 0;
	segment->end = segment->samples.count;
	return segment->samples.count ? 0 : segment->sample_count;
}

/* Whether a function with no name may be merged is known only to the reader's own thread. */
static uint32_t merged_leaf(struct decoded_segment *segment, uint32_t leaf)
{
	const struct opa_segment *tables = &segment->decoder.tables;
	const struct opa_frame *frame = tables->frames.items[leaf];
	const struct opa_function *function = frame->function;
	uint32_t *first = array_slot(&segment->merged_leaves, function->slot.number);
	if (!*first)
		*first = opa_frame_may_be_merged(frame) &&
					 segment->leaf_merging.suits(segment->leaf_merging.context,
								     tables, function)
				 ? leaf
				 : NOT_MERGED;
	return *first == NOT_MERGED ? leaf : *first;
}

bool decoded_segment_next(struct decoded_segment *segment, struct opa_read_sample *ret)
{
	if (segment->next == segment->end)
		return false;
	const struct decoded_sample *sample = &segment->samples.items[segment->next++];
	const struct opa_segment *tables = &segment->decoder.tables;
	*ret = (struct opa_read_sample){
		{sample->time_ns, sample->weight, tables->tasks.items[sample->task], sample->event,
		 sample->cpu},
		tables,
		sample->callers,
		segment->leaf_merging.suits ? merged_leaf(segment, sample->leaf) : sample->leaf,
		sample->count,
		sample->is_uneven};
	return true;
}
