#include "record/runtime/jitdump/deferred_symbols.h"

#include <sys/param.h>

#include "format/archive/types.h"
#include "format/archive/writer.h"
#include "format/base/buffer.h"
#include "format/jit/code_index.h"
#include "format/jit/protocol.h"
#include "format/jit/untimed.h"
#include "record/os/host.h"

enum {
	MAX_FILES = 8,
	/* Past this, the oldest segments keep the names that they have. */
	MAX_SAMPLED_ADDRS = 1 << 18,
	/* Past this, a segment's addresses that change again become unknown. */
	MAX_NAMINGS = 1 << 18,
	MAX_DESCRIPTIONS_SIZE = 4 << 20,
	/* So many ambiguous spells at one a flush are no accident. */
	CROWDED_SPELLS = 4,
};

struct sampled_addr {
	uint64_t addr, first_ns, last_ns;
	uint64_t unresolved_ns; /* the first sample since it was last resolved, or UINT64_MAX */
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

struct resolver {
	struct deferred_symbols *symbols;
	struct piece_list timed, untimed;
	struct code_history history;
	struct map described_by_offset;
	struct arena arena;
	size_t ambiguous_spells;
};

static void sampled_addrs_deinit(struct sampled_addrs *sampled_addrs)
{
	array_deinit(&sampled_addrs->all);
	map_deinit(&sampled_addrs->number_by_addr);
}

void deferred_symbols_forget_samples(struct deferred_symbols *symbols)
{
	array_for_each(sampled_addrs, &symbols->segments)
		sampled_addrs_deinit(sampled_addrs);
	array_deinit(&symbols->segments);
	symbols->unnamed_until_ns = 0;
	interner_deinit(&symbols->ambiguous_keys);
	array_deinit(&symbols->ambiguous_offsets);
	array_for_each(file, &symbols->files)
		array_for_each(piece, &(*file)->index.pieces)
			piece->segment_with_code = 0;
}

void deferred_symbols_deinit(struct deferred_symbols *symbols)
{
	deferred_symbols_forget_samples(symbols);
	array_for_each(file, &symbols->files)
		code_file_destroy(*file);
	array_deinit(&symbols->files);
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

static size_t choose_file_to_drop(const struct deferred_symbols *symbols)
{
	struct code_file *const *files = symbols->files.items;
	for (size_t i = 0; i < symbols->files.count; i++)
		for (size_t later = i + 1; later < symbols->files.count; later++)
			if (takes_over(files[later], files[i]))
				return i;
	notes_add(files[0]->notes,
		  "the code of %s is listed in over %d files: %s names no later samples",
		  symbols->image->path, MAX_FILES, files[0]->name);
	return 0;
}

/* Resolving them again without the file would take their names away. */
static void keep_names_from(struct deferred_symbols *symbols, const struct code_file *file)
{
	struct piece_list pieces = {0};
	array_for_each(sampled_addrs, &symbols->segments) {
		array_for_each(sampled_addr, &sampled_addrs->all) {
			pieces.count = 0;
			code_index_find(&file->index, sampled_addr->addr, sampled_addr->first_ns,
					&pieces);
			if (pieces.count)
				sampled_addr->open_from_ns = sampled_addr->last_ns + 1;
		}
	}
	array_deinit(&pieces);
}

void deferred_symbols_add_file(struct deferred_symbols *symbols, struct code_file *file)
{
	array_push(&symbols->files, file);
	if (symbols->files.count <= MAX_FILES)
		return;
	/* With no samples, a flush reads nothing. */
	array_for_each(listed, &symbols->files)
		code_file_update(*listed, host_time_ns(CLOCK_MONOTONIC), false);
	deferred_symbols_flush(symbols, false);
	size_t index = choose_file_to_drop(symbols);
	struct code_file **dropped = &symbols->files.items[index];
	keep_names_from(symbols, *dropped);
	code_file_destroy(*dropped);
	array_remove(&symbols->files, dropped);
}

static void drop_sampled_addrs(struct deferred_symbols *symbols,
			       struct sampled_addrs *sampled_addrs)
{
	array_for_each(sampled_addr, &sampled_addrs->all)
		if (!sampled_addr->told_offset)
			symbols->unnamed_until_ns =
				MAX(symbols->unnamed_until_ns, sampled_addr->last_ns);
	sampled_addrs_deinit(sampled_addrs);
}

static void begin_segment(struct deferred_symbols *symbols, uint32_t segment)
{
	size_t kept = 0;
	for (size_t total = 0; kept < symbols->segments.count && total < MAX_SAMPLED_ADDRS; kept++)
		total += symbols->segments.items[symbols->segments.count - 1 - kept].all.count;
	size_t dropped = symbols->segments.count - kept;
	for (size_t i = 0; i < symbols->segments.count; i++) {
		if (i < dropped)
			drop_sampled_addrs(symbols, &symbols->segments.items[i]);
		else
			symbols->segments.items[i - dropped] = symbols->segments.items[i];
	}
	symbols->segments.count = kept;
	array_push(&symbols->segments, (struct sampled_addrs){.segment = segment});
}

void deferred_symbols_note(struct deferred_symbols *symbols, uint64_t addr, uint64_t time_ns,
			   bool is_leaf)
{
	uint32_t segment = opa_writer_segment(symbols->sink->writer);
	if (!symbols->segments.count || array_last(&symbols->segments)->segment != segment)
		begin_segment(symbols, segment);
	struct sampled_addrs *sampled_addrs = array_last(&symbols->segments);
	uint64_t number = map_get(&sampled_addrs->number_by_addr, addr).number;
	if (!number) {
		array_push(&sampled_addrs->all, (struct sampled_addr){.addr = addr,
								      .first_ns = time_ns,
								      .unresolved_ns = time_ns});
		number = sampled_addrs->all.count;
		map_put_number(&sampled_addrs->number_by_addr, addr, number);
	}
	struct sampled_addr *sampled_addr = array_slot(&sampled_addrs->all, (size_t)number - 1);
	sampled_addr->first_ns = MIN(sampled_addr->first_ns, time_ns);
	sampled_addr->unresolved_ns = MIN(sampled_addr->unresolved_ns, time_ns);
	sampled_addr->last_ns = MAX(sampled_addr->last_ns, time_ns);
	sampled_addr->is_leaf |= is_leaf;
}

static void forget_descriptions(struct resolver *resolver)
{
	map_deinit(&resolver->described_by_offset);
	arena_deinit(&resolver->arena);
}

/* NULL if its file no longer has it. */
static struct described_piece *describe(struct resolver *resolver, const struct code_piece *piece)
{
	struct described_piece *described =
		map_get(&resolver->described_by_offset, piece->image_offset).pointer;
	if (described)
		return described;
	if (resolver->arena.size > MAX_DESCRIPTIONS_SIZE)
		forget_descriptions(resolver);
	described = arena_zeroed(&resolver->arena, sizeof(*described));
	if (!piece->file->format->describe(piece->file, piece, &resolver->arena,
					   &described->description))
		return NULL;
	described->function = (struct opa_function){.image = &resolver->symbols->image->named,
						    .name = described->description.name,
						    .start = piece->image_offset,
						    .size = piece->size,
						    .run_addr = piece->addr};
	if (piece->file->flags & JITDUMP_FLAG_COARSE)
		described->function.code_kind = OPA_CODE_COARSE;
	map_put_pointer(&resolver->described_by_offset, piece->image_offset, described);
	return described;
}

/* False if that has been said already. Otherwise the naming lacks only its frame. */
static bool begin_naming(struct deferred_symbols *symbols, struct sampled_addrs *sampled_addrs,
			 struct sampled_addr *sampled_addr, uint64_t from_ns, uint64_t offset,
			 struct opa_naming *ret)
{
	sampled_addr->has_gap |= !offset;
	if (offset == sampled_addr->told_offset && from_ns >= sampled_addr->told_ns)
		return false;
	sampled_addr->told_ns = from_ns;
	sampled_addr->told_offset = offset;
	sampled_addrs->namings++;
	/* Samples lose the last digits of their times, and must not fall before their naming. */
	uint64_t in_archive_ns = time_in_archive(symbols->sink, from_ns) / 1000 * 1000;
	*ret = (struct opa_naming){symbols->runtime, sampled_addr->addr,
				   from_ns <= sampled_addr->first_ns ? 0 : in_archive_ns, NULL};
	return true;
}

static void tell(struct resolver *resolver, struct sampled_addrs *sampled_addrs,
		 struct sampled_addr *sampled_addr, struct code_step step)
{
	struct deferred_symbols *symbols = resolver->symbols;
	struct code_piece *piece = step.piece;
	if (piece && !piece->image_offset)
		piece->image_offset = jit_image_reserve(symbols->image, piece->size);
	uint64_t offset = piece ? piece->image_offset : 0;
	struct opa_naming naming;
	if (!begin_naming(symbols, sampled_addrs, sampled_addr, step.from_ns, offset, &naming))
		return;
	struct described_piece *described = piece ? describe(resolver, piece) : NULL;
	struct opa_frame frame;
	if (described) {
		uint64_t within = sampled_addr->addr - piece->addr;
		bool lacks_code = piece->segment_with_code != sampled_addrs->segment + 1;
		described->function.code =
			sampled_addr->is_leaf && lacks_code ? described->description.code : NULL;
		if (sampled_addr->is_leaf)
			piece->segment_with_code = sampled_addrs->segment + 1;
		frame = (struct opa_frame){
			.function = &described->function,
			.offset = offset + within,
			.scopes = code_description_scopes(&described->description, within)};
		naming.frame = &frame;
	}
	opa_writer_add_naming(symbols->sink->writer, sampled_addrs->segment, &naming);
}

/* It has the extent of the newest candidate. */
static struct opa_function ambiguous_function(struct deferred_symbols *symbols, const char *name,
					      const struct code_piece *newest)
{
	AUTO(buffer_deinit) struct buffer key = {0};
	buffer_put_string(&key, name);
	buffer_put_varint(&key, newest->addr);
	buffer_put_varint(&key, newest->size);
	uint32_t number = intern(&symbols->ambiguous_keys, key.items, key.count);
	uint64_t *offset = array_slot(&symbols->ambiguous_offsets, number);
	if (!*offset)
		*offset = jit_image_reserve(symbols->image, newest->size);
	return (struct opa_function){.image = &symbols->image->named,
				     .name = name,
				     .start = *offset,
				     .size = newest->size,
				     .run_addr = newest->addr};
}

static void tell_candidates(struct resolver *resolver, struct sampled_addrs *sampled_addrs,
			    struct sampled_addr *sampled_addr, uint64_t from_ns,
			    struct candidates candidates)
{
	struct deferred_symbols *symbols = resolver->symbols;
	struct code_piece *newest =
		candidates.count ? candidates.items[candidates.count - 1] : NULL;
	AUTO_FREE char *name = candidates.count > 1 ? candidates_name(candidates) : NULL;
	if (!name) {
		tell(resolver, sampled_addrs, sampled_addr, (struct code_step){from_ns, newest});
		return;
	}
	struct opa_function function = ambiguous_function(symbols, name, newest);
	struct opa_frame frame = {.function = &function,
				  .offset = function.start + (sampled_addr->addr - newest->addr)};
	struct opa_naming naming;
	if (!begin_naming(symbols, sampled_addrs, sampled_addr, from_ns, function.start, &naming))
		return;
	naming.frame = &frame;
	opa_writer_add_naming(symbols->sink->writer, sampled_addrs->segment, &naming);
	resolver->ambiguous_spells += !newest->is_unordered && !newest->file->is_buffered;
}

/* False if some old pieces are left out. */
static bool find_pieces(struct resolver *resolver, uint64_t addr, uint64_t from_ns)
{
	struct piece_list *timed = &resolver->timed;
	bool is_whole = true;
	resolver->untimed.count = 0;
	array_for_each(file, &resolver->symbols->files)
		is_whole &= code_index_find(&(*file)->index, addr, from_ns, timed);
	size_t kept = 0;
	array_for_each(piece, timed) {
		if ((*piece)->from_ns)
			timed->items[kept++] = *piece;
		else
			array_push(&resolver->untimed, *piece);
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

static void resolve(struct resolver *resolver, struct sampled_addrs *sampled_addrs,
		    struct sampled_addr *sampled_addr, uint64_t from_ns)
{
	struct untimed_walk walk = {.pieces = &resolver->untimed};
	walk.lacks_older = !find_pieces(resolver, sampled_addr->addr, from_ns);
	untimed_walk_begin(&walk);
	struct code_file *late_file = untimed_walk_late_file(&walk, from_ns);
	if (late_file)
		code_file_mark_buffered(late_file);
	struct code_history *history = &resolver->history;
	code_history_of(&resolver->timed, from_ns, sampled_addr->last_ns, history);
	sampled_addr->has_gap &= from_ns > sampled_addr->first_ns;
	for (size_t i = 0; i < history->count && sampled_addrs->namings < MAX_NAMINGS; i++) {
		struct code_step step = history->items[i];
		uint64_t end_ns = i + 1 < history->count ? history->items[i + 1].from_ns
							 : sampled_addr->last_ns + 1;
		if (is_decisive(step.piece, &resolver->untimed)) {
			tell(resolver, sampled_addrs, sampled_addr, step);
			from_ns = end_ns;
		}
		for (uint64_t until_ns; from_ns < end_ns && sampled_addrs->namings < MAX_NAMINGS;
		     from_ns = MIN(until_ns, end_ns))
			tell_candidates(resolver, sampled_addrs, sampled_addr, from_ns,
					untimed_walk_to(&walk, from_ns, &until_ns));
	}
	if (from_ns > sampled_addr->last_ns)
		return;
	notes_add(resolver->symbols->files.items[0]->notes,
		  "the code of %s changed too often: some of it has no name",
		  resolver->symbols->image->path);
	tell(resolver, sampled_addrs, sampled_addr, (struct code_step){from_ns, NULL});
}

bool deferred_symbols_poll(struct deferred_symbols *symbols)
{
	bool has_any = false;
	array_for_each(file, &symbols->files) {
		if (code_file_wants_polling(*file)) {
			code_file_update(*file, host_time_ns(CLOCK_MONOTONIC), false);
			has_any = true;
		}
	}
	return has_any;
}

/* Resolves new samples, and the old ones that the files' changes may concern. */
static void resolve_changes(struct resolver *resolver)
{
	struct deferred_symbols *symbols = resolver->symbols;
	uint64_t changed_ns = UINT64_MAX;
	bool may_fill_gaps = false;
	array_for_each(file, &symbols->files) {
		changed_ns = MIN(changed_ns, (*file)->changed_from_ns);
		may_fill_gaps |= (*file)->has_new_untimed;
		(*file)->changed_from_ns = UINT64_MAX;
		(*file)->has_new_untimed = false;
	}
	if ((may_fill_gaps ? 0 : changed_ns) < symbols->unnamed_until_ns)
		notes_add(symbols->files.items[0]->notes,
			  "over %d addresses of %s were sampled before some of its code was "
			  "listed: the oldest samples may lack names",
			  MAX_SAMPLED_ADDRS, symbols->image->path);
	array_for_each(sampled_addrs, &symbols->segments) {
		array_for_each(sampled_addr, &sampled_addrs->all) {
			uint64_t from_ns = may_fill_gaps && sampled_addr->has_gap ? 0 : changed_ns;
			from_ns = MIN(sampled_addr->unresolved_ns,
				      MAX(from_ns, sampled_addr->first_ns));
			from_ns = MAX(from_ns, sampled_addr->open_from_ns);
			sampled_addr->unresolved_ns = UINT64_MAX;
			if (from_ns <= sampled_addr->last_ns)
				resolve(resolver, sampled_addrs, sampled_addr, from_ns);
		}
	}
}

bool deferred_symbols_may_lack_names(const struct deferred_symbols *symbols)
{
	if (!symbols->files.count)
		return false;
	array_for_each(segment, &symbols->segments)
		array_for_each(sampled_addr, &segment->all)
			if (sampled_addr->has_gap && sampled_addr->is_leaf)
				return true;
	return false;
}

void deferred_symbols_flush(struct deferred_symbols *symbols, bool is_last)
{
	if (!symbols->segments.count || !symbols->files.count)
		return;
	array_for_each(file, &symbols->files)
		code_file_update(*file, host_time_ns(CLOCK_MONOTONIC), is_last);
	struct resolver resolver = {.symbols = symbols};
	/* Resolving may show a file to be buffered, which changes what its entries say. */
	for (bool has_changes = true; has_changes;) {
		resolve_changes(&resolver);
		has_changes = false;
		array_for_each(file, &symbols->files)
			has_changes |= (*file)->changed_from_ns != UINT64_MAX;
	}
	if (resolver.ambiguous_spells >= CROWDED_SPELLS)
		symbols->crowded_ns = host_time_ns(CLOCK_MONOTONIC);
	array_deinit(&resolver.timed);
	array_deinit(&resolver.untimed);
	array_deinit(&resolver.history);
	forget_descriptions(&resolver);
}
