#include "format/archive/reader.h"

#include <inttypes.h>
#include <sys/param.h>

#include "format/archive/chunk.h"
#include "format/archive/columns.h"
#include "format/archive/decoded_segment.h"
#include "format/archive/namings.h"
#include "format/archive/records.h"
#include "format/archive/segment_decoder.h"
#include "format/base/cursor.h"
#include "format/base/expansion.h"
#include "format/base/identity.h"
#include "format/base/map.h"

enum {
	MAX_RECORDINGS_TEXT = 128 << 20,
	RENAMING_WORK = 4,
};

struct opa_reader {
	char *path;
	struct chunk_scanner scanner;
	struct column_decoder columns;
	struct segment_decoder segment;
	struct read_ahead *ahead;
	size_t file;
	struct decoded_segment *decoded; /* if set, only the segment's records are read here */
	bool in_segment;
	uint64_t segment_text, segment_code;
	uint32_t segment_sequence;
	struct namings namings;
	struct opa_listener listener;
	struct opa_leaf_merging leaf_merging;
	struct expansion expansion;

	struct opa_summary summary;
	struct opa_recording_summary *recording; /* NULL between recordings */
	uint64_t recording_id;
	uint32_t next_sequence;
	uint64_t recordings_text;
	bool more_follow;
	bool chunks_missing;
	uint16_t unknown_chunk_type;
	struct arena arena;
};

struct error *opa_reader_create(const char *path, struct opa_reader **ret)
{
	struct opa_reader *reader = mem_zeroed(1, sizeof(*reader));
	reader->path = mem_strdup(path);
	reader->columns.expansion = &reader->expansion;
	struct error *error = chunk_scanner_init(&reader->scanner, path);
	if (error) {
		opa_reader_destroy(reader);
		return error;
	}
	reader->summary.major = reader->scanner.major;
	reader->summary.minor = reader->scanner.minor;
	reader->summary.file_size = reader->scanner.size;
	*ret = reader;
	return NULL;
}

void opa_reader_destroy(struct opa_reader *reader)
{
	if (!reader)
		return;
	chunk_scanner_deinit(&reader->scanner);
	column_decoder_deinit(&reader->columns);
	segment_decoder_deinit(&reader->segment);
	decoded_segment_destroy(reader->decoded);
	namings_deinit(&reader->namings);
	array_for_each(recording, &reader->summary.recordings)
		array_deinit(&(*recording)->gaps);
	array_deinit(&reader->summary.recordings);
	arena_deinit(&reader->arena);
	free(reader->path);
	free(reader);
}

void opa_reader_listen(struct opa_reader *reader, struct opa_listener listener)
{
	reader->listener = listener;
}

void opa_reader_stop_at(struct opa_reader *reader, uint64_t file_size)
{
	reader->scanner.size = MIN(reader->scanner.size, file_size);
}

void opa_reader_merge_leaves(struct opa_reader *reader, struct opa_leaf_merging leaf_merging)
{
	reader->leaf_merging = leaf_merging;
}

void opa_reader_read_ahead(struct opa_reader *reader, struct read_ahead *ahead, size_t file)
{
	reader->ahead = ahead;
	reader->file = file;
}

uint64_t opa_reader_position(const struct opa_reader *reader)
{
	return reader->scanner.next_offset;
}

const struct opa_summary *opa_reader_summary(const struct opa_reader *reader)
{
	return &reader->summary;
}

static bool admit(struct opa_reader *reader, uint64_t entries)
{
	return expansion_add(&reader->expansion, EXPANSION_ENTRIES, entries);
}

static bool load_columns(struct opa_reader *reader, const struct chunk *chunk)
{
	return column_decoder_load_some(&reader->columns, cursor_over(chunk->payload, chunk->size),
					reader->decoded ? 1U << COLUMN_RECORDS
							: COLUMNS_BUT_CONTENTS);
}

/* For the chunks that stand by themselves: restarts the streams, and finds the record of a kind. */
static bool load_own_record(struct opa_reader *reader, const struct chunk *chunk,
			    enum record_kind wanted, struct cursor *ret)
{
	reader->in_segment = false;
	decoded_segment_destroy(reader->decoded);
	reader->decoded = NULL;
	column_decoder_restart(&reader->columns);
	if (!load_columns(reader, chunk))
		return false;
	for (uint64_t kind; record_next(&reader->columns.columns[COLUMN_RECORDS], &kind, ret);)
		if (kind == wanted)
			return true;
	return false;
}

bool opa_read_first_recording(const char *path, struct arena *arena, struct opa_recording *ret)
{
	struct opa_reader *reader = NULL;
	error_destroy(opa_reader_create(path, &reader));
	struct chunk chunk;
	struct cursor body;
	bool is_read = reader &&
		       chunk_scanner_read_at(&reader->scanner, FILE_HEADER_SIZE, &chunk) &&
		       load_own_record(reader, &chunk, RECORD_RECORDING, &body) &&
		       record_parse_recording(body, arena, ret);
	opa_reader_destroy(reader);
	return is_read;
}

static void take_decoded(struct opa_reader *reader, const struct chunk *chunk)
{
	struct decoded_segment *decoded =
		read_ahead_take(reader->ahead, reader->file, reader->scanner.chunk_offset);
	if (!decoded || decoded->place.first_checksum != chunk->checksum ||
	    !decoded_segment_adopt(decoded, &reader->recording->recording, reader->summary.segments,
				   reader->leaf_merging)) {
		decoded_segment_destroy(decoded);
		return;
	}
	reader->decoded = decoded;
	reader->expansion.stored = decoded->place.end_offset;
	for (enum expansion_kind kind = 0; kind < EXPANSION_KINDS; kind++)
		expansion_add(&reader->expansion, kind, decoded->expansion.made[kind]);
}

static bool begin_segment(struct opa_reader *reader, const struct chunk *chunk)
{
	struct cursor body;
	if (!load_own_record(reader, chunk, RECORD_RECORDING, &body))
		return false;
	if (!reader->recording) {
		reader->recordings_text += body.left + sizeof(*reader->recording);
		if (reader->recordings_text > MAX_RECORDINGS_TEXT)
			return false;
		struct opa_recording_summary *recording =
			arena_zeroed(&reader->arena, sizeof(*recording));
		if (!record_parse_recording(body, &reader->arena, &recording->recording) ||
		    !admit(reader, recording->recording.event_count * ENTRY_USUAL))
			return false;
		reader->recordings_text +=
			recording->recording.event_count * sizeof(struct opa_event);
		recording->first_offset = reader->scanner.chunk_offset;
		array_push(&reader->summary.recordings, recording);
		reader->recording = recording;
		reader->more_follow = false;
		if (reader->listener.complete_recording)
			reader->listener.complete_recording(reader->listener.context, recording);
		if (reader->listener.on_recording)
			reader->listener.on_recording(reader->listener.context, recording);
	}
	segment_decoder_deinit(&reader->segment);
	segment_decoder_init(&reader->segment, &reader->recording->recording,
			     ++reader->summary.segments, &reader->expansion);
	reader->segment.leaf_merging = reader->leaf_merging;
	reader->in_segment = true;
	reader->segment_text = reader->segment_code = 0;
	reader->segment_sequence = chunk->sequence;
	namings_forget(&reader->namings);
	if (reader->ahead)
		take_decoded(reader, chunk);
	return true;
}

static bool end_recording(struct opa_reader *reader, const struct chunk *chunk)
{
	struct cursor body;
	struct opa_outcome outcome;
	if (!reader->recording || !load_own_record(reader, chunk, RECORD_OUTCOME, &body) ||
	    !record_parse_outcome(body, &outcome))
		return false;
	reader->chunks_missing |= outcome.samples != reader->recording->samples;
	reader->more_follow = outcome.more_follow;
	reader->recording->duration_ns = MAX(outcome.duration_ns, reader->recording->duration_ns);
	reader->recording->ended = true;
	reader->recording->is_salvaged = outcome.is_salvaged;
	reader->recording->has_failed = outcome.has_failed;
	if (outcome.stop)
		reader->recording->stop = outcome.stop;
	reader->recording = NULL;
	return true;
}

static bool pass_on_reading(struct opa_reader *reader, struct cursor body)
{
	AUTO(arena_deinit) struct arena arena = {0};
	struct opa_reading reading;
	if (!record_parse_reading(body, &arena, &reading) ||
	    !admit(reader,
		   ENTRY_LARGE + (reading.counter_count + reading.call_count) * ENTRY_SMALL))
		return false;
	if (reader->listener.on_reading)
		reader->listener.on_reading(reader->listener.context, &reading);
	return true;
}

static bool pass_on_remark(struct opa_reader *reader, struct cursor body)
{
	AUTO(arena_deinit) struct arena arena = {0};
	const char *text;
	if (!record_parse_remark(body, &arena, &text) || !admit(reader, ENTRY_USUAL))
		return false;
	if (reader->listener.on_remark)
		reader->listener.on_remark(reader->listener.context, text);
	return true;
}

static bool pass_on_arc(struct opa_reader *reader, struct cursor body)
{
	AUTO(arena_deinit) struct arena arena = {0};
	struct opa_arc arc;
	if (!segment_decoder_read_arc(&reader->segment, body, &arena, &arc) ||
	    !admit(reader, ENTRY_LARGE) ||
	    !expansion_add(&reader->expansion, EXPANSION_TEXT,
			   strlen(arc.caller->function->image->path) +
				   strlen(arc.callee->function->image->path)))
		return false;
	if (reader->listener.on_arc)
		reader->listener.on_arc(reader->listener.context, &reader->segment.tables, &arc);
	return true;
}

static bool count_loss(const struct opa_reader *reader, struct cursor body)
{
	struct opa_loss_report loss;
	if (!record_parse_loss(body, &loss))
		return false;
	if (loss.kind >= OPA_LOSS_COUNT)
		return true;
	reader->recording->losses[loss.kind] += loss.count;
	if (reader->listener.on_loss)
		reader->listener.on_loss(reader->listener.context, &loss);
	return true;
}

static bool note_gap(struct opa_reader *reader, struct cursor body)
{
	struct opa_span gap;
	if (!record_parse_gap(body, &gap) || !admit(reader, ENTRY_USUAL))
		return false;
	array_push(&reader->recording->gaps, gap);
	return true;
}

static bool apply_record(struct opa_reader *reader, uint64_t kind, struct cursor body)
{
	switch (kind) {
	case RECORD_IMAGE:
		return reader->decoded || segment_decoder_add_image(&reader->segment, body);
	case RECORD_TASK:
		return reader->decoded || segment_decoder_add_task(&reader->segment, body);
	case RECORD_READING:
		return pass_on_reading(reader, body);
	case RECORD_REMARK:
		return pass_on_remark(reader, body);
	case RECORD_ARC:
		return pass_on_arc(reader, body);
	case RECORD_LOSS:
		return count_loss(reader, body);
	case RECORD_GAP:
		return note_gap(reader, body);
	default:
		return true;
	}
}

static bool begin_samples(struct opa_reader *reader, const struct chunk *chunk)
{
	if (!reader->in_segment || !load_columns(reader, chunk))
		return false;
	struct cursor *columns = reader->columns.columns;
	struct cursor *records = &columns[COLUMN_RECORDS];
	reader->segment_text += columns_text_size(columns);
	reader->segment_code += columns[COLUMN_CODE].left;
	if (reader->segment_text > SEGMENT_MAX_TEXT || reader->segment_code > SEGMENT_MAX_CODE)
		return false;
	struct cursor body;
	for (uint64_t kind; record_next(records, &kind, &body);)
		if (!apply_record(reader, kind, body))
			return false;
	uint64_t skipped =
		reader->decoded && !records->overrun
			? decoded_segment_pass_chunk(reader->decoded, reader->scanner.next_offset)
			: 0;
	reader->recording->samples += skipped;
	if (skipped)
		reader->recording->duration_ns =
			MAX(reader->recording->duration_ns, reader->decoded->last_ns);
	return !records->overrun;
}

static bool pass_on_part(struct opa_reader *reader, const struct chunk *chunk)
{
	AUTO(column_decoder_deinit)
	struct column_decoder decoder = {.expansion = &reader->expansion};
	AUTO(arena_deinit) struct arena arena = {0};
	uint64_t kind;
	struct cursor body;
	struct opa_part part;
	if (reader->recordings_text > MAX_RECORDINGS_TEXT ||
	    !column_decoder_load(&decoder, cursor_over(chunk->payload, chunk->size)) ||
	    !record_next(&decoder.columns[COLUMN_RECORDS], &kind, &body) || kind != RECORD_PART ||
	    !record_parse_part(body, &arena, &part) ||
	    !admit(reader, part.of.use_count * ENTRY_LARGE))
		return false;
	reader->recordings_text += body.left + part.of.use_count * sizeof(struct opa_use);
	part.chunk_offset = reader->scanner.chunk_offset;
	part.stored_size = chunk->size;
	part.sequence = chunk->sequence;
	if (reader->listener.on_part)
		reader->listener.on_part(reader->listener.context, &part);
	return true;
}

/* Chunks count from 0 in each recording, which shows any that were dropped, repeated or moved. */
static bool follows_in_sequence(struct opa_reader *reader, const struct chunk *chunk)
{
	if (chunk->recording_id != reader->recording_id ||
	    (!reader->recording && !chunk->sequence)) {
		reader->recording = NULL;
		reader->in_segment = false;
		reader->recording_id = chunk->recording_id;
		reader->next_sequence = 0;
	}
	if (chunk->sequence < reader->next_sequence)
		return false;
	if (chunk->sequence > reader->next_sequence) {
		reader->chunks_missing = true;
		reader->in_segment = false;
	}
	reader->next_sequence = chunk->sequence + 1;
	return true;
}

static bool apply_chunk(struct opa_reader *reader, const struct chunk *chunk)
{
	if (!follows_in_sequence(reader, chunk))
		return false;
	switch (chunk->type) {
	case CHUNK_SEGMENT:
		return begin_segment(reader, chunk);
	case CHUNK_SAMPLES:
		return begin_samples(reader, chunk);
	case CHUNK_END:
		return end_recording(reader, chunk);
	case CHUNK_NAMINGS:
		return namings_chunk_is_sound(&reader->namings, chunk, &reader->expansion);
	case CHUNK_ATTACHMENT:
		return pass_on_part(reader, chunk);
	default:
		if (chunk->flags & CHUNK_OPTIONAL)
			return true;
		reader->unknown_chunk_type = chunk->type;
		return false;
	}
}

static void abandon_segment(struct opa_reader *reader)
{
	chunk_scanner_reject(&reader->scanner);
	reader->in_segment = false;
}

bool opa_reader_next(struct opa_reader *reader, struct opa_read_sample *ret)
{
	struct cursor *columns = reader->columns.columns;
	for (;;) {
		if (reader->expansion.excess)
			return false;
		bool has_samples = reader->recording && reader->in_segment;
		if (has_samples && reader->decoded && decoded_segment_next(reader->decoded, ret))
			break;
		if (has_samples && columns[COLUMN_TASK].left) {
			if (segment_decoder_next(&reader->segment, columns, ret))
				break;
			abandon_segment(reader);
		}
		struct chunk chunk;
		if (!chunk_scanner_next(&reader->scanner, &chunk))
			return false;
		reader->expansion.stored =
			MAX(reader->expansion.stored, reader->scanner.next_offset);
		if (!apply_chunk(reader, &chunk))
			abandon_segment(reader);
	}
	reader->recording->samples += ret->count;
	reader->recording->duration_ns = MAX(reader->recording->duration_ns, ret->sample.time_ns);
	return true;
}

void opa_reader_skim(struct opa_reader *reader, struct segment_places *places_ret)
{
	for (struct chunk chunk;
	     !reader->expansion.excess && chunk_scanner_next(&reader->scanner, &chunk);) {
		reader->expansion.stored = reader->scanner.next_offset;
		bool is_read = chunk.type == CHUNK_SEGMENT || chunk.type == CHUNK_END;
		if (!(is_read ? apply_chunk(reader, &chunk) : follows_in_sequence(reader, &chunk)))
			abandon_segment(reader);
		else if (reader->recording && chunk.type != CHUNK_ATTACHMENT &&
			 chunk.type != CHUNK_INDEX)
			reader->recording->checksum =
				(reader->recording->checksum + chunk.recording_id +
				 map_pair((uint32_t)chunk.size, chunk.checksum)) *
				0x9e3779b97f4a7c15U;
		if (places_ret && reader->in_segment)
			segment_places_add(places_ret, &chunk, reader->scanner.chunk_offset,
					   (uint32_t)reader->summary.recordings.count - 1,
					   &reader->columns);
		else if (places_ret)
			places_ret->is_open = false;
	}
}

bool opa_reader_skim_ends(struct opa_reader *reader)
{
	struct chunk chunk;
	return chunk_scanner_read_at(&reader->scanner, FILE_HEADER_SIZE, &chunk) &&
	       chunk.type == CHUNK_SEGMENT && apply_chunk(reader, &chunk) &&
	       chunk_scanner_read_end(&reader->scanner, &chunk) &&
	       chunk.recording_id == reader->recording_id && end_recording(reader, &chunk) &&
	       !reader->more_follow;
}

const struct opa_frame *opa_reader_rename(struct opa_reader *reader, const struct opa_frame *frame,
					  const struct opa_sample *sample)
{
	uint64_t addr;
	expansion_add(&reader->expansion, EXPANSION_WORK, RENAMING_WORK);
	if (!sample->task->runtime ||
	    !code_layout_to_addr(frame->function->image->layout, frame->offset, &addr))
		return NULL;
	namings_load(&reader->namings, &reader->scanner, reader->recording_id,
		     reader->segment_sequence);
	return namings_find(&reader->namings, sample->task->runtime, addr, sample->time_ns);
}

bool opa_reader_names_may_be_stale(const struct opa_reader *reader)
{
	const struct chunk_scanner *scanner = &reader->scanner;
	return reader->namings.were_used &&
	       (scanner->damaged_bytes || scanner->cut_bytes || reader->chunks_missing);
}

struct error *opa_reader_refusal(const struct opa_reader *reader)
{
	return expansion_check(&reader->expansion, reader->path);
}

static bool has_ended(const struct opa_reader *reader)
{
	bool ended = reader->summary.recordings.count && !reader->more_follow &&
		     !reader->scanner.cut_bytes;
	array_for_each(recording, &reader->summary.recordings)
		ended &= (*recording)->ended;
	return ended;
}

static bool has_sound_samples(const struct opa_reader *reader)
{
	const struct chunk_scanner *scanner = &reader->scanner;
	return !scanner->read_errno && !reader->unknown_chunk_type && !reader->chunks_missing &&
	       !reader->namings.were_too_many &&
	       scanner->damaged_bytes == scanner->damaged_index_bytes;
}

bool opa_reader_lacks_only_index(const struct opa_reader *reader)
{
	return has_sound_samples(reader) && has_ended(reader);
}

bool opa_reader_is_only_unfinished(const struct opa_reader *reader)
{
	return has_sound_samples(reader) && !reader->scanner.damaged_bytes;
}

struct error *opa_reader_check(const struct opa_reader *reader)
{
	TRY(opa_reader_refusal(reader));
	const struct chunk_scanner *scanner = &reader->scanner;
	if (scanner->read_errno)
		return error_create("%s is damaged: part of it cannot be read: %s", reader->path,
				    strerror(scanner->read_errno));
	if (reader->unknown_chunk_type)
		return error_create(
			"%s is incomplete to this opkit: chunk type %u needs a newer one",
			reader->path, reader->unknown_chunk_type);
	if (scanner->damaged_bytes)
		return error_create("%s is damaged: %" PRIu64 " of its %" PRIu64
				    " bytes cannot be used, the first at offset %" PRIu64,
				    reader->path, scanner->damaged_bytes, scanner->size,
				    scanner->first_damage_offset);
	if (reader->namings.were_too_many)
		return error_create("%s passes a limit: some names of JIT code are left out",
				    reader->path);
	if (reader->chunks_missing)
		return error_create("%s is damaged: some of its chunks are missing", reader->path);
	if (!has_ended(reader))
		return error_create(
			"%s is incomplete: it is still being recorded, its recorder was "
			"stopped, or the copy was cut short",
			reader->path);
	return NULL;
}
