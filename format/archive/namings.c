#include "format/archive/namings.h"

#include "format/archive/records.h"
#include "format/archive/segment_decoder.h"
#include "format/base/cursor.h"

/* What one segment's namings may take in memory, counting each naming and each scope roughly. */
enum {
	MAX_WEIGHT = 128 << 20,
	NAMING_WEIGHT = 256,
};

void namings_forget(struct namings *namings)
{
	array_for_each(history, &namings->history_of_address)
		array_deinit(history);
	array_deinit(&namings->history_of_address);
	interner_deinit(&namings->address_keys);
	map_deinit(&namings->code_holders);
	arena_deinit(&namings->arena);
	namings->weight = 0;
	namings->is_loaded = false;
}

void namings_deinit(struct namings *namings)
{
	namings_forget(namings);
	array_for_each(chunks, &namings->chunks_of_segment)
		array_deinit(chunks);
	array_deinit(&namings->chunks_of_segment);
	interner_deinit(&namings->segment_keys);
	column_decoder_deinit(&namings->columns);
	array_deinit(&namings->scanner.payload);
}

static bool open_chunk(struct namings *namings, const struct chunk *chunk,
		       struct expansion *expansion, uint64_t *segment_ret)
{
	uint64_t kind;
	struct cursor body;
	namings->columns.expansion = expansion;
	column_decoder_restart(&namings->columns);
	return column_decoder_load(&namings->columns, cursor_over(chunk->payload, chunk->size)) &&
	       record_next(&namings->columns.columns[COLUMN_RECORDS], &kind, &body) &&
	       kind == RECORD_NAMED_SEGMENT && record_parse_named_segment(body, segment_ret);
}

static void keep(struct namings *namings, const struct opa_naming *naming)
{
	const uint64_t key[] = {naming->runtime, naming->addr};
	uint32_t number = intern(&namings->address_keys, key, sizeof(key));
	struct naming_history *history = array_slot(&namings->history_of_address, number);
	while (history->count && array_last(history)->from_ns >= naming->from_ns)
		history->count--;
	array_push(history, (struct naming_step){naming->from_ns, naming->frame});
}

/* A function's code is stored once for a segment, whichever of its samples a report selects. */
static void share_code(struct namings *namings, const struct opa_naming *naming)
{
	if (!naming->frame)
		return;
	struct opa_function *function = naming->frame->function;
	uint64_t key = map_hash(function->start) ^ naming->runtime;
	const struct opa_function *holder = map_get(&namings->code_holders, key).pointer;
	if (function->code)
		map_put_pointer(&namings->code_holders, key, function);
	else if (holder && holder->start == function->start && holder->size == function->size)
		function->code = holder->code;
}

static bool decode(struct namings *namings, struct segment_decoder *decoder, bool keeps)
{
	struct cursor *columns = namings->columns.columns;
	struct cursor body;
	for (uint64_t kind; record_next(&columns[COLUMN_RECORDS], &kind, &body);)
		if (kind == RECORD_IMAGE && !segment_decoder_add_image(decoder, body))
			return false;
	for (size_t count = 0; columns[COLUMN_NAMINGS].left; count++) {
		struct opa_naming naming;
		if (count == MAX_WEIGHT / NAMING_WEIGHT ||
		    !segment_decoder_next_naming(decoder, columns, &naming))
			return false;
		if (keeps) {
			share_code(namings, &naming);
			keep(namings, &naming);
			namings->weight += NAMING_WEIGHT;
		}
	}
	return !columns[COLUMN_RECORDS].overrun;
}

bool namings_chunk_is_sound(struct namings *namings, const struct chunk *chunk,
			    struct expansion *expansion)
{
	AUTO(segment_decoder_deinit) struct segment_decoder decoder;
	segment_decoder_init(&decoder, NULL, 0, expansion);
	uint64_t segment;
	return open_chunk(namings, chunk, expansion, &segment) && decode(namings, &decoder, false);
}

static struct naming_chunks *chunks_of(struct namings *namings, uint64_t recording_id,
				       uint64_t segment)
{
	const uint64_t key[] = {recording_id, segment};
	uint32_t number = intern(&namings->segment_keys, key, sizeof(key));
	return array_slot(&namings->chunks_of_segment, number);
}

static void index_file(struct namings *namings, const struct chunk_scanner *file)
{
	namings->is_indexed = true;
	/* A naming is written after the start of its segment, but perhaps before its samples. */
	namings->scanner = (struct chunk_scanner){
		.fd = file->fd, .size = file->size, .next_offset = FILE_HEADER_SIZE};
	for (struct chunk chunk; chunk_scanner_next(&namings->scanner, &chunk);) {
		uint64_t segment;
		namings->ahead.stored = namings->scanner.next_offset;
		if (chunk.type != CHUNK_NAMINGS ||
		    !open_chunk(namings, &chunk, &namings->ahead, &segment))
			continue;
		struct naming_chunks *chunks = chunks_of(namings, chunk.recording_id, segment);
		if (chunk.sequence <= chunks->last_sequence)
			continue;
		chunks->last_sequence = chunk.sequence;
		array_push(chunks, namings->scanner.chunk_offset);
	}
}

static void load_chunk(struct namings *namings, uint64_t offset)
{
	struct chunk chunk;
	uint64_t segment;
	if (!chunk_scanner_read_at(&namings->scanner, offset, &chunk) ||
	    !open_chunk(namings, &chunk, NULL, &segment))
		return;
	const struct cursor *columns = namings->columns.columns;
	namings->weight += columns_text_size(columns) + columns[COLUMN_CODE].left;
	AUTO(segment_decoder_deinit) struct segment_decoder decoder;
	segment_decoder_init(&decoder, NULL, 0, &namings->ahead);
	decoder.arena = namings->arena;
	decode(namings, &decoder, true);
	namings->weight += opa_scopes_size(decoder.scope_count) +
			   (decoder.sources.count + decoder.tables.images.count) * NAMING_WEIGHT;
	namings->arena = decoder.arena;
	decoder.arena = (struct arena){0};
}

static bool is_overfull(const struct namings *namings)
{
	return namings->weight > MAX_WEIGHT || namings->ahead.excess;
}

void namings_load(struct namings *namings, const struct chunk_scanner *file, uint64_t recording_id,
		  uint32_t segment)
{
	if (namings->is_loaded)
		return;
	if (!namings->is_indexed)
		index_file(namings, file);
	const struct naming_chunks *chunks = chunks_of(namings, recording_id, segment);
	namings->were_used |= chunks->count > 0;
	for (size_t i = 0; i < chunks->count && !is_overfull(namings); i++)
		load_chunk(namings, chunks->items[i]);
	/* What was not read may have corrected what was. */
	if (is_overfull(namings)) {
		namings_forget(namings);
		namings->were_too_many = true;
	}
	namings->is_loaded = true;
}

const struct opa_frame *namings_find(const struct namings *namings, uint64_t runtime, uint64_t addr,
				     uint64_t time_ns)
{
	const uint64_t key[] = {runtime, addr};
	uint32_t number;
	if (!interner_find(&namings->address_keys, key, sizeof(key), &number))
		return NULL;
	const struct naming_history *history = &namings->history_of_address.items[number];
	size_t begun = array_count_up_to(history, time_ns);
	return begun ? history->items[begun - 1].frame : NULL;
}
