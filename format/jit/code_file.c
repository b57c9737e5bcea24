#include "format/jit/code_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <zlib.h>

#include "format/base/file.h"

enum {
	LEAST_READ = 8192,
	MAX_UNUSABLE_ENTRIES = 1 << 16,
};

struct code_file *code_file_create(const struct code_format *format, int fd, const char *name,
				   struct notes *notes)
{
	struct code_file *file = mem_zeroed(1, sizeof(*file));
	*file = (struct code_file){.format = format,
				   .fd = fd,
				   .name = mem_strdup(name),
				   .notes = notes,
				   .changed_from_ns = UINT64_MAX};
	return file;
}

struct code_file *code_file_inherit(const struct code_file *file, uint64_t fork_ns)
{
	struct stat status;
	int fd = fstat(file->fd, &status) == 0 ? fcntl(file->fd, F_DUPFD_CLOEXEC, 0) : -1;
	if (fd < 0)
		return NULL;
	struct code_file *copy = code_file_create(file->format, fd, file->name, file->notes);
	copy->fork_ns = file->fork_ns ? file->fork_ns : fork_ns;
	copy->size_at_fork = file->fork_ns ? file->size_at_fork : (uint64_t)status.st_size;
	return copy;
}

/* An entry's time is 0 if it is not known. */
static bool has_passed_fork(struct code_file *file, uint64_t time_ns)
{
	if (file->fork_ns &&
	    (time_ns ? time_ns > file->fork_ns : file->read_up_to >= file->size_at_fork))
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

void code_file_update(struct code_file *file, uint64_t now_ns, bool is_last)
{
	struct stat status;
	if (file->is_abandoned || fstat(file->fd, &status) != 0)
		return;
	file->size = (uint64_t)status.st_size;
	file->window.count = 0;
	file->format->read_on(file, now_ns);
	if (is_last && !file->fork_ns && !file->is_abandoned && file->read_up_to < file->size)
		notes_add(file->notes, "%s is cut short: its last entry is not used", file->name);
}

void code_file_add(struct code_file *file, struct code_piece piece, const char *name,
		   size_t name_size)
{
	if (!piece.size || has_passed_fork(file, piece.from_ns))
		return;
	if (file->index.pieces.count == CODE_MAX_PIECES) {
		notes_add(file->notes,
			  "%s lists over %d pieces of code: the older ones lose their names",
			  file->name, CODE_MAX_PIECES);
		code_index_deinit(&file->index);
	}
	piece.file = file;
	piece.is_inherited = file->fork_ns;
	piece.until_ns = UINT64_MAX;
	piece.name_hash = (uint32_t)crc32_z(0, (const uint8_t *)name, name_size);
	code_index_add(&file->index, piece);
	uint64_t earlier_ns = piece.is_announced_late ? MIN(piece.from_ns, CODE_LATE_NS) : 0;
	file->changed_from_ns = MIN(file->changed_from_ns, piece.from_ns - earlier_ns);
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
