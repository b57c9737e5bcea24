#include "format/jit/code_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <zlib.h>

#include "format/base/file.h"
#include "format/base/text.h"
#include "format/jit/script_name.h"

enum {
	LEAST_READ = 8192,
	MAX_UNUSABLE_ENTRIES = 1 << 16,
	MAX_NAMES_SIZE = 64 << 20,
};

struct code_file *code_file_create(const struct code_format *format, int fd, const char *name,
				   struct notes *notes)
{
	struct code_file *file = mem_zeroed(1, sizeof(*file));
	*file = (struct code_file){.format = format,
				   .fd = fd,
				   .name = mem_strdup(name),
				   .notes = notes,
				   .changed_from_ns = UINT64_MAX,
				   .unordered_size = UINT64_MAX};
	return file;
}

static struct code_fork fork_of(struct code_file *file, uint64_t time_ns, uint64_t size)
{
	struct code_fork fork = {time_ns, size, size};
	if (!code_file_wants_polling(file) || !file->clock.read_ns) {
		fork.sure_size = 0;
		return fork;
	}
	code_file_update(file, file->clock.read_ns(CLOCK_MONOTONIC), false);
	for (size_t left = file->index.pieces.count; left; left--) {
		const struct code_piece *piece = &file->index.pieces.items[left - 1];
		if (piece->from_ns || piece->window.until_ns <= time_ns)
			break;
		fork.sure_size = MIN(fork.sure_size, piece->record_at);
		if (!file->is_buffered && piece->window.from_ns > time_ns)
			fork.size = MIN(fork.size, piece->record_at);
	}
	return fork;
}

struct code_file *code_file_inherit(struct code_file *file, uint64_t fork_ns)
{
	struct stat status;
	int fd = fstat(file->fd, &status) == 0 ? fcntl(file->fd, F_DUPFD_CLOEXEC, 0) : -1;
	if (fd < 0)
		return NULL;
	struct code_file *copy = code_file_create(file->format, fd, file->name, file->notes);
	copy->fork =
		file->fork.time_ns ? file->fork : fork_of(file, fork_ns, (uint64_t)status.st_size);
	copy->clock = file->clock;
	copy->unordered_size = file->unordered_size;
	return copy;
}

/* An entry's time is 0 if it is not known. */
static bool has_passed_fork(struct code_file *file, uint64_t time_ns)
{
	if (file->fork.time_ns &&
	    (time_ns ? time_ns > file->fork.time_ns : file->read_up_to >= file->fork.size))
		file->is_abandoned = true;
	return file->is_abandoned;
}

void code_file_destroy(struct code_file *file)
{
	if (!file)
		return;
	close(file->fd);
	free(file->name);
	code_index_deinit(&file->index);
	interner_deinit(&file->names);
	array_deinit(&file->window);
	array_deinit(&file->last_line);
	free(file);
}

struct cursor code_file_bytes(struct code_file *file, uint64_t offset, size_t size)
{
	struct buffer *window = &file->window;
	size_t left = offset < file->size ? (size_t)(file->size - offset) : 0;
	size = MIN(size, left);
	if (offset < file->window_at || offset + size > file->window_at + window->count) {
		size_t wanted = MIN(MAX(size, LEAST_READ), left);
		window->count = 0;
		array_reserve(window, wanted + 1);
		file->window_at = offset;
		if (!file_read_at(file->fd, offset, window->items, wanted))
			return cursor_over(NULL, 0);
		window->count = wanted;
	}
	return cursor_over(size ? window->items + (offset - file->window_at) : NULL, size);
}

bool code_file_wants_polling(const struct code_file *file)
{
	return (file->format == &perf_map_format || file->has_untimed) && !file->fork.time_ns &&
	       !file->is_abandoned;
}

void code_file_mark_buffered(struct code_file *file)
{
	if (!file->is_buffered && file->has_untimed)
		file->changed_from_ns = 0;
	file->is_buffered = true;
}

/* What is new came after the last look, and no later than the file's stamp says. */
static void open_window(struct code_file *file)
{
	struct code_window *window = &file->appearing;
	if (!file->clock.read_ns) {
		*window = (struct code_window){.until_ns = UINT64_MAX};
		return;
	}
	uint64_t before_ns = file->clock.read_ns(CLOCK_MONOTONIC);
	uint64_t age_ns = file->clock.read_ns(CLOCK_REALTIME) - file->written_unix_ns;
	uint64_t after_ns = file->clock.read_ns(CLOCK_MONOTONIC);
	/* The time of day may have been set, or the stamp itself. */
	bool is_plausible =
		age_ns < before_ns && after_ns - age_ns + FILE_STAMP_LAG_NS >= file->looked_ns;
	uint64_t until_ns = is_plausible ? after_ns - age_ns + FILE_STAMP_LAG_NS : after_ns;
	*window =
		(struct code_window){.from_ns = MAX(file->looked_ns, file->written_ns),
				     .until_ns = MAX(MIN(until_ns, after_ns), window->until_ns),
				     .previous_write_ns = file->has_untimed ? file->written_ns : 0};
	file->written_ns = MAX(window->from_ns, is_plausible ? before_ns - age_ns : 0);
}

/* The stamp is that of the last line. A write stamps the file before it lengthens it, though. */
static void narrow_last_window(struct code_file *file, uint64_t now_ns, bool is_last)
{
	struct code_piece *last = array_last(&file->index.pieces);
	if (last->record_at + file->last_line.count == file->size &&
	    (is_last || file->written_ns + FILE_STAMP_LAG_NS < now_ns))
		last->window.from_ns = MAX(last->window.from_ns, file->written_ns);
}

static void read_changes(struct code_file *file, uint64_t now_ns, bool is_last)
{
	size_t count_before = file->index.pieces.count;
	bool had_untimed = file->has_untimed;
	file->window.count = 0;
	open_window(file);
	file->format->read_on(file, now_ns);
	if (had_untimed && !file->fork.time_ns && file->index.pieces.count > count_before)
		narrow_last_window(file, now_ns, is_last);
	if (!had_untimed && file->has_untimed && !file->fork.time_ns)
		file->unordered_size = file->read_up_to;
}

void code_file_update(struct code_file *file, uint64_t now_ns, bool is_last)
{
	struct stat status;
	if (file->is_abandoned || fstat(file->fd, &status) != 0)
		return;
	uint64_t written_unix_ns =
		(uint64_t)status.st_mtim.tv_sec * 1000000000 + (uint64_t)status.st_mtim.tv_nsec;
	bool has_changed =
		file->size != (uint64_t)status.st_size || file->written_unix_ns != written_unix_ns;
	file->size = (uint64_t)status.st_size;
	file->written_unix_ns = written_unix_ns;
	if (has_changed)
		read_changes(file, now_ns, is_last);
	/* A buffer that has filled leaves half an entry for a while. */
	else if (file->read_up_to < file->size && file->written_ns + FILE_STAMP_LAG_NS < now_ns)
		code_file_mark_buffered(file);
	file->looked_ns = now_ns;
	if (is_last && !file->fork.time_ns && !file->is_abandoned && file->read_up_to < file->size)
		notes_add(file->notes, "%s is cut short: its last entry is not used", file->name);
}

void code_file_drop_pieces(struct code_file *file)
{
	code_index_deinit(&file->index);
	interner_deinit(&file->names);
}

static void place_untimed(struct code_file *file, struct code_piece *piece, const char *name)
{
	if (!file->fork.time_ns)
		piece->window = file->appearing;
	else if (piece->record_at >= file->fork.sure_size)
		piece->window.until_ns = UINT64_MAX;
	/* A file that is found whole may list code in any order, but V8's is a log. */
	piece->is_unordered = file->read_up_to < file->unordered_size &&
			      !script_name_skip_tier(name) && !text_starts_with(name, "RegExp:");
	file->has_untimed = file->has_new_untimed = true;
	file->changed_from_ns =
		MIN(file->changed_from_ns,
		    file->is_buffered ? piece->window.previous_write_ns : piece->window.from_ns);
}

void code_file_add(struct code_file *file, struct code_piece piece, const char *name,
		   size_t name_size)
{
	if (!piece.size || has_passed_fork(file, piece.from_ns))
		return;
	if (file->index.pieces.count == CODE_MAX_PIECES ||
	    file->names.arena.size > MAX_NAMES_SIZE) {
		notes_add(file->notes,
			  "%s lists too many pieces of code: the older ones lose their names",
			  file->name);
		code_file_drop_pieces(file);
		file->has_dropped_pieces = true;
	}
	piece.file = file;
	piece.is_inherited = file->fork.time_ns;
	piece.until_ns = UINT64_MAX;
	piece.name_hash = (uint32_t)crc32_z(0, (const uint8_t *)name, name_size);
	if (file->format == &perf_map_format) {
		uint32_t number = intern(&file->names, name, name_size);
		piece.name = file->names.keys.items[number].bytes;
	}
	uint64_t earlier_ns = piece.is_announced_late ? MIN(piece.from_ns, CODE_LATE_NS) : 0;
	if (piece.from_ns)
		file->changed_from_ns = MIN(file->changed_from_ns, piece.from_ns - earlier_ns);
	else
		place_untimed(file, &piece, piece.name ? piece.name : "");
	code_index_add(&file->index, piece);
}

void code_file_end(struct code_file *file, struct code_piece *piece, uint64_t time_ns)
{
	if (has_passed_fork(file, time_ns))
		return;
	piece->until_ns = MIN(piece->until_ns, time_ns);
	file->changed_from_ns = MIN(file->changed_from_ns, time_ns);
}

void code_file_skip(struct code_file *file, const char *flaw)
{
	if (flaw)
		notes_add(file->notes, "%s has %s: they are not used", file->name, flaw);
	if (++file->unusable_entries == MAX_UNUSABLE_ENTRIES)
		code_file_abandon(file, "passes the limit of unusable entries");
}

void code_file_abandon(struct code_file *file, const char *flaw)
{
	notes_add(file->notes,
		  "%s %s at byte %" PRIu64 ": later code has no name, or that of code it replaced",
		  file->name, flaw, file->read_up_to);
	file->is_abandoned = true;
}

const struct opa_scopes *code_description_scopes(const struct code_description *description,
						 uint64_t offset)
{
	size_t begun = sorted_count_up_to(description->ranges, description->range_count,
					  sizeof(*description->ranges), offset);
	return begun ? description->ranges[begun - 1].scopes : NULL;
}
