#include "record/runtime/late_names.h"

#include <sys/param.h>

#include "format/jit/protocol.h"
#include "format/jit/untimed.h"
#include "record/host.h"

enum {
	MAX_FILES = 8,
	/* Past this, the oldest segments keep the names that they have. */
	MAX_SIGHTINGS = 1 << 18,
	/* Past this, a segment's addresses that change again become unknown. */
	MAX_NAMINGS = 1 << 18,
	MAX_DESCRIPTIONS_SIZE = 4 << 20,
	/* So many ambiguous spells at one settling are no accident. */
	CROWDED_SPELLS = 4,
};

struct sighting {
	uint64_t addr, first_ns, last_ns;
	uint64_t unsettled_ns; /* the first sample since it was last settled, or UINT64_MAX */
	/* The last naming that was written: its time, and its piece's offset in the image or 0. */
	uint64_t told_ns, told_offset;
	uint64_t open_from_ns; /* earlier names came from a file that has been dropped */
	bool is_leaf;
	bool has_gap; /* some of its samples have no name */
};

struct described_piece {
	struct code_description description;
	struct opa_function function;
};

struct settler {
	struct late_names *names;
	struct piece_list timed, untimed;
	struct code_history history;
	struct map described_by_offset;
	struct arena arena;
	size_t ambiguous_spells;
};

static void sightings_deinit(struct sightings *sightings)
{
	array_deinit(&sightings->all);
	map_deinit(&sightings->number_by_addr);
}

void late_names_forget_samples(struct late_names *names)
{
	array_for_each(sightings, &names->segments)
		sightings_deinit(sightings);
	array_deinit(&names->segments);
	names->unnamed_until_ns = 0;
	interner_deinit(&names->ambiguous_keys);
	array_deinit(&names->ambiguous_offsets);
	array_for_each(file, &names->files)
		array_for_each(piece, &(*file)->index.pieces)
			piece->segment_with_code = 0;
}

void late_names_deinit(struct late_names *names)
{
	late_names_forget_samples(names);
	array_for_each(file, &names->files)
		code_file_destroy(*file);
	array_deinit(&names->files);
}

/* An agent's new file starts by repeating the live code of its last, with the same times. */
static bool takes_over(const struct code_file *later, const struct code_file *file)
{
	const struct code_piece *first =
		later->index.pieces.count ? later->index.pieces.items : NULL;
	const struct code_piece *same =
		first ? code_index_starting_at(&file->index, first->addr) : NULL;
	return same && same->from_ns && same->from_ns == first->from_ns &&
	       same->name_hash == first->name_hash;
}

static size_t choose_file_to_drop(const struct late_names *names)
{
	struct code_file *const *files = names->files.items;
	for (size_t i = 0; i < names->files.count; i++)
		for (size_t later = i + 1; later < names->files.count; later++)
			if (takes_over(files[later], files[i]))
				return i;
	notes_add(files[0]->notes,
		  "the code of %s is listed in over %d files: %s names no later samples",
		  names->image->path, MAX_FILES, files[0]->name);
	return 0;
}

/* Settling them again without the file would take their names away. */
static void keep_names_from(struct late_names *names, const struct code_file *file)
{
	struct piece_list pieces = {0};
	array_for_each(sightings, &names->segments) {
		array_for_each(sighting, &sightings->all) {
			pieces.count = 0;
			code_index_find(&file->index, sighting->addr, sighting->first_ns, &pieces);
			if (pieces.count)
				sighting->open_from_ns = sighting->last_ns + 1;
		}
	}
	array_deinit(&pieces);
}

void late_names_add_file(struct late_names *names, struct code_file *file)
{
	array_push(&names->files, file);
	if (names->files.count <= MAX_FILES)
		return;
	/* With no samples, settling reads nothing. */
	array_for_each(listed, &names->files)
		code_file_update(*listed, host_time_ns(CLOCK_MONOTONIC), false);
	late_names_settle(names, false);
	size_t index = choose_file_to_drop(names);
	struct code_file **dropped = &names->files.items[index];
	keep_names_from(names, *dropped);
	code_file_destroy(*dropped);
	array_remove(&names->files, dropped);
}

static void drop_sightings(struct late_names *names, struct sightings *sightings)
{
	array_for_each(sighting, &sightings->all)
		if (!sighting->told_offset)
			names->unnamed_until_ns = MAX(names->unnamed_until_ns, sighting->last_ns);
	sightings_deinit(sightings);
}

static void begin_segment(struct late_names *names, uint32_t segment)
{
	size_t kept = 0;
	for (size_t total = 0; kept < names->segments.count && total < MAX_SIGHTINGS; kept++)
		total += names->segments.items[names->segments.count - 1 - kept].all.count;
	size_t dropped = names->segments.count - kept;
	for (size_t i = 0; i < names->segments.count; i++) {
		if (i < dropped)
			drop_sightings(names, &names->segments.items[i]);
		else
			names->segments.items[i - dropped] = names->segments.items[i];
	}
	names->segments.count = kept;
	array_push(&names->segments, (struct sightings){.segment = segment});
}

void late_names_note(struct late_names *names, uint64_t addr, uint64_t time_ns, bool is_leaf)
{
	uint32_t segment = opa_writer_segment(names->context->writer);
	if (!names->segments.count || array_last(&names->segments)->segment != segment)
		begin_segment(names, segment);
	struct sightings *sightings = array_last(&names->segments);
	uint64_t number = map_get(&sightings->number_by_addr, addr).number;
	if (!number) {
		array_push(&sightings->all, (struct sighting){.addr = addr,
							      .first_ns = time_ns,
							      .unsettled_ns = time_ns});
		number = sightings->all.count;
		map_put_number(&sightings->number_by_addr, addr, number);
	}
	struct sighting *sighting = array_slot(&sightings->all, (size_t)number - 1);
	sighting->first_ns = MIN(sighting->first_ns, time_ns);
	sighting->unsettled_ns = MIN(sighting->unsettled_ns, time_ns);
	sighting->last_ns = MAX(sighting->last_ns, time_ns);
	sighting->is_leaf |= is_leaf;
}

static void forget_descriptions(struct settler *settler)
{
	map_deinit(&settler->described_by_offset);
	arena_deinit(&settler->arena);
}

/* NULL if its file no longer has it. */
static struct described_piece *describe(struct settler *settler, const struct code_piece *piece)
{
	struct described_piece *described =
		map_get(&settler->described_by_offset, piece->image_offset).pointer;
	if (described)
		return described;
	if (settler->arena.size > MAX_DESCRIPTIONS_SIZE)
		forget_descriptions(settler);
	described = arena_zeroed(&settler->arena, sizeof(*described));
	if (!piece->file->format->describe(piece->file, piece, &settler->arena,
					   &described->description))
		return NULL;
	described->function = (struct opa_function){.image = &settler->names->image->named,
						    .name = described->description.name,
						    .start = piece->image_offset,
						    .size = piece->size,
						    .run_addr = piece->addr};
	if (piece->file->flags & JITDUMP_FLAG_COARSE)
		described->function.code_kind = OPA_CODE_COARSE;
	map_put_pointer(&settler->described_by_offset, piece->image_offset, described);
	return described;
}

/* False if that has been said already. Otherwise the naming lacks only its frame. */
static bool begin_naming(struct late_names *names, struct sightings *sightings,
			 struct sighting *sighting, uint64_t from_ns, uint64_t offset,
			 struct opa_naming *ret)
{
	sighting->has_gap |= !offset;
	if (offset == sighting->told_offset && from_ns >= sighting->told_ns)
		return false;
	sighting->told_ns = from_ns;
	sighting->told_offset = offset;
	sightings->namings++;
	/* Samples lose the last digits of their times, and must not fall before their naming. */
	uint64_t in_archive_ns = time_in_archive(names->context, from_ns) / 1000 * 1000;
	*ret = (struct opa_naming){names->runtime, sighting->addr,
				   from_ns <= sighting->first_ns ? 0 : in_archive_ns, NULL};
	return true;
}

static void tell(struct settler *settler, struct sightings *sightings, struct sighting *sighting,
		 struct code_step step)
{
	struct late_names *names = settler->names;
	struct code_piece *piece = step.piece;
	if (piece && !piece->image_offset)
		piece->image_offset = jit_image_reserve(names->image, piece->size);
	uint64_t offset = piece ? piece->image_offset : 0;
	struct opa_naming naming;
	if (!begin_naming(names, sightings, sighting, step.from_ns, offset, &naming))
		return;
	struct described_piece *described = piece ? describe(settler, piece) : NULL;
	struct opa_frame frame;
	if (described) {
		uint64_t within = sighting->addr - piece->addr;
		bool lacks_code = piece->segment_with_code != sightings->segment + 1;
		described->function.code =
			sighting->is_leaf && lacks_code ? described->description.code : NULL;
		if (sighting->is_leaf)
			piece->segment_with_code = sightings->segment + 1;
		frame = (struct opa_frame){
			.function = &described->function,
			.offset = offset + within,
			.scopes = code_description_scopes(&described->description, within)};
		naming.frame = &frame;
	}
	opa_writer_add_naming(names->context->writer, sightings->segment, &naming);
}

/* It has the extent of the newest candidate. */
static struct opa_function ambiguous_function(struct late_names *names, const char *name,
					      const struct code_piece *newest)
{
	AUTO(buffer_deinit) struct buffer key = {0};
	buffer_put_string(&key, name);
	buffer_put_varint(&key, newest->addr);
	buffer_put_varint(&key, newest->size);
	uint32_t number = intern(&names->ambiguous_keys, key.items, key.count);
	uint64_t *offset = array_slot(&names->ambiguous_offsets, number);
	if (!*offset)
		*offset = jit_image_reserve(names->image, newest->size);
	return (struct opa_function){.image = &names->image->named,
				     .name = name,
				     .start = *offset,
				     .size = newest->size,
				     .run_addr = newest->addr};
}

static void tell_candidates(struct settler *settler, struct sightings *sightings,
			    struct sighting *sighting, uint64_t from_ns,
			    struct candidates candidates)
{
	struct late_names *names = settler->names;
	struct code_piece *newest =
		candidates.count ? candidates.items[candidates.count - 1] : NULL;
	AUTO_FREE char *name = candidates.count > 1 ? candidates_name(candidates) : NULL;
	if (!name) {
		tell(settler, sightings, sighting, (struct code_step){from_ns, newest});
		return;
	}
	struct opa_function function = ambiguous_function(names, name, newest);
	struct opa_frame frame = {.function = &function,
				  .offset = function.start + (sighting->addr - newest->addr)};
	struct opa_naming naming;
	if (!begin_naming(names, sightings, sighting, from_ns, function.start, &naming))
		return;
	naming.frame = &frame;
	opa_writer_add_naming(names->context->writer, sightings->segment, &naming);
	settler->ambiguous_spells += !newest->is_unordered && !newest->file->is_buffered;
}

/* False if some old pieces are left out. */
static bool find_pieces(struct settler *settler, uint64_t addr, uint64_t from_ns)
{
	struct piece_list *timed = &settler->timed;
	bool is_whole = true;
	settler->untimed.count = 0;
	array_for_each(file, &settler->names->files)
		is_whole &= code_index_find(&(*file)->index, addr, from_ns, timed);
	size_t kept = 0;
	array_for_each(piece, timed) {
		if ((*piece)->from_ns)
			timed->items[kept++] = *piece;
		else
			array_push(&settler->untimed, *piece);
	}
	timed->count = kept;
	return is_whole;
}

/* A piece with a time is believed before those without, unless it is only a parent's. */
static bool is_decisive(const struct code_piece *timed, const struct piece_list *untimed)
{
	return timed &&
	       (!timed->is_inherited || !untimed->count || (*array_last(untimed))->is_inherited);
}

static void settle(struct settler *settler, struct sightings *sightings, struct sighting *sighting,
		   uint64_t from_ns)
{
	struct untimed_walk walk = {.pieces = &settler->untimed};
	walk.lacks_older = !find_pieces(settler, sighting->addr, from_ns);
	untimed_walk_begin(&walk);
	struct code_file *late_file = untimed_walk_late_file(&walk, from_ns);
	if (late_file)
		code_file_mark_buffered(late_file);
	struct code_history *history = &settler->history;
	code_history_of(&settler->timed, from_ns, sighting->last_ns, history);
	sighting->has_gap &= from_ns > sighting->first_ns;
	for (size_t i = 0; i < history->count && sightings->namings < MAX_NAMINGS; i++) {
		struct code_step step = history->items[i];
		uint64_t end_ns = i + 1 < history->count ? history->items[i + 1].from_ns
							 : sighting->last_ns + 1;
		if (is_decisive(step.piece, &settler->untimed)) {
			tell(settler, sightings, sighting, step);
			from_ns = end_ns;
		}
		for (uint64_t until_ns; from_ns < end_ns && sightings->namings < MAX_NAMINGS;
		     from_ns = MIN(until_ns, end_ns))
			tell_candidates(settler, sightings, sighting, from_ns,
					untimed_walk_to(&walk, from_ns, &until_ns));
	}
	if (from_ns > sighting->last_ns)
		return;
	notes_add(settler->names->files.items[0]->notes,
		  "the code of %s changed too often: some of it has no name",
		  settler->names->image->path);
	tell(settler, sightings, sighting, (struct code_step){from_ns, NULL});
}

bool late_names_poll(struct late_names *names)
{
	bool has_any = false;
	array_for_each(file, &names->files) {
		if (code_file_wants_polling(*file)) {
			code_file_update(*file, host_time_ns(CLOCK_MONOTONIC), false);
			has_any = true;
		}
	}
	return has_any;
}

/* Settles new samples, and the old ones that the files' changes may concern. */
static void settle_changes(struct settler *settler)
{
	struct late_names *names = settler->names;
	uint64_t changed_ns = UINT64_MAX;
	bool may_fill_gaps = false;
	array_for_each(file, &names->files) {
		changed_ns = MIN(changed_ns, (*file)->changed_from_ns);
		may_fill_gaps |= (*file)->has_new_untimed;
		(*file)->changed_from_ns = UINT64_MAX;
		(*file)->has_new_untimed = false;
	}
	if ((may_fill_gaps ? 0 : changed_ns) < names->unnamed_until_ns)
		notes_add(names->files.items[0]->notes,
			  "over %d addresses of %s were sampled before some of its code was "
			  "listed: the oldest samples may lack names",
			  MAX_SIGHTINGS, names->image->path);
	array_for_each(sightings, &names->segments) {
		array_for_each(sighting, &sightings->all) {
			uint64_t from_ns = may_fill_gaps && sighting->has_gap ? 0 : changed_ns;
			from_ns = MIN(sighting->unsettled_ns, MAX(from_ns, sighting->first_ns));
			from_ns = MAX(from_ns, sighting->open_from_ns);
			sighting->unsettled_ns = UINT64_MAX;
			if (from_ns <= sighting->last_ns)
				settle(settler, sightings, sighting, from_ns);
		}
	}
}

void late_names_settle(struct late_names *names, bool is_last)
{
	if (!names->segments.count || !names->files.count)
		return;
	array_for_each(file, &names->files)
		code_file_update(*file, host_time_ns(CLOCK_MONOTONIC), is_last);
	struct settler settler = {.names = names};
	/* Settling may show a file to be buffered, which changes what its entries say. */
	for (bool has_changes = true; has_changes;) {
		settle_changes(&settler);
		has_changes = false;
		array_for_each(file, &names->files)
			has_changes |= (*file)->changed_from_ns != UINT64_MAX;
	}
	if (settler.ambiguous_spells >= CROWDED_SPELLS)
		names->crowded_ns = host_time_ns(CLOCK_MONOTONIC);
	array_deinit(&settler.timed);
	array_deinit(&settler.untimed);
	array_deinit(&settler.history);
	forget_descriptions(&settler);
}
