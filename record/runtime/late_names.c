#include "record/runtime/late_names.h"

#include <sys/param.h>

#include "format/jit/protocol.h"
#include "record/host.h"

enum {
	MAX_FILES = 8,
	/* Past this, the oldest segments keep the names that they have. */
	MAX_SIGHTINGS = 1 << 18,
	/* Past this, a segment's addresses that change again become unknown. */
	MAX_NAMINGS = 1 << 18,
	MAX_DESCRIPTIONS_SIZE = 4 << 20,
};

struct sighting {
	uint64_t addr, first_ns, last_ns;
	uint64_t unsettled_ns; /* the first sample since it was last settled, or UINT64_MAX */
	/* The last naming that was written: its time, and its piece's offset in the image or 0. */
	uint64_t told_ns, told_offset;
	uint64_t open_from_ns; /* earlier names came from a file that has been dropped */
	bool is_leaf;
};

struct described_piece {
	struct code_description description;
	struct opa_function function;
};

struct settler {
	struct late_names *names;
	struct piece_list pieces;
	struct code_history history;
	struct map described_by_offset;
	struct arena arena;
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

static void tell(struct settler *settler, struct sightings *sightings, struct sighting *sighting,
		 struct code_step step)
{
	struct late_names *names = settler->names;
	struct code_piece *piece = step.piece;
	if (piece && !piece->image_offset)
		piece->image_offset = jit_image_reserve(names->image, piece->size);
	uint64_t offset = piece ? piece->image_offset : 0;
	if (offset == sighting->told_offset && step.from_ns >= sighting->told_ns)
		return;
	sighting->told_ns = step.from_ns;
	sighting->told_offset = offset;
	sightings->namings++;

	/* Samples lose the last digits of their times, and must not fall before their naming. */
	uint64_t from_ns = time_in_archive(names->context, step.from_ns);
	struct opa_naming naming = {names->runtime, sighting->addr,
				    step.from_ns <= sighting->first_ns ? 0 : from_ns / 1000 * 1000,
				    NULL};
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

static void warn_of_reuse(const struct piece_list *pieces)
{
	const struct code_piece *first = NULL;
	array_for_each(piece, pieces)
		if ((*piece)->from_ns)
			return;
	array_for_each(piece, pieces) {
		if (!first)
			first = *piece;
		if ((*piece)->name_hash != first->name_hash)
			notes_add(first->file->notes,
				  "%s gives several names to some sampled addresses, and no times: "
				  "the last name has all of their samples",
				  first->file->name);
	}
}

static void settle(struct settler *settler, struct sightings *sightings, struct sighting *sighting,
		   uint64_t from_ns)
{
	array_for_each(file, &settler->names->files)
		code_index_find(&(*file)->index, sighting->addr, from_ns, &settler->pieces);
	warn_of_reuse(&settler->pieces);
	code_history_of(&settler->pieces, from_ns, sighting->last_ns, &settler->history);
	if (sightings->namings + settler->history.count > MAX_NAMINGS) {
		notes_add(settler->names->files.items[0]->notes,
			  "the code of %s changed too often: some of it has no name",
			  settler->names->image->path);
		tell(settler, sightings, sighting, (struct code_step){from_ns, NULL});
		return;
	}
	array_for_each(step, &settler->history)
		tell(settler, sightings, sighting, *step);
}

void late_names_settle(struct late_names *names, bool is_last)
{
	if (!names->segments.count || !names->files.count)
		return;
	uint64_t changed_ns = UINT64_MAX;
	array_for_each(file, &names->files) {
		code_file_update(*file, host_time_ns(CLOCK_MONOTONIC), is_last);
		changed_ns = MIN(changed_ns, (*file)->changed_from_ns);
		(*file)->changed_from_ns = UINT64_MAX;
	}
	if (changed_ns < names->unnamed_until_ns)
		notes_add(names->files.items[0]->notes,
			  "over %d addresses of %s were sampled before some of its code was "
			  "listed: the oldest samples may lack names",
			  MAX_SIGHTINGS, names->image->path);
	struct settler settler = {.names = names};
	array_for_each(sightings, &names->segments) {
		array_for_each(sighting, &sightings->all) {
			uint64_t from_ns =
				MIN(sighting->unsettled_ns, MAX(changed_ns, sighting->first_ns));
			from_ns = MAX(from_ns, sighting->open_from_ns);
			sighting->unsettled_ns = UINT64_MAX;
			if (from_ns <= sighting->last_ns)
				settle(&settler, sightings, sighting, from_ns);
		}
	}
	array_deinit(&settler.pieces);
	array_deinit(&settler.history);
	forget_descriptions(&settler);
}
