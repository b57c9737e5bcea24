/* A perf map has lines of hexadecimal start and size, and a name. It has no times. */
#include <ctype.h>

#include "format/base/buffer.h"
#include "format/base/cursor.h"
#include "format/jit/code_file.h"
#include "format/jit/code_index.h"

enum {
	USUAL_LINE = 1024,
	MAX_LINE = 64 << 10
};

/* With its line feed. Empty if it has none yet. */
static struct cursor line_at(struct code_file *file, uint64_t offset)
{
	for (size_t size = USUAL_LINE; size <= MAX_LINE; size *= 8) {
		struct cursor c = code_file_bytes(file, offset, size);
		const uint8_t *end = c.left ? memchr(c.next, '\n', c.left) : NULL;
		if (end)
			return cursor_over(c.next, (size_t)(end - c.next) + 1);
	}
	return cursor_over(NULL, 0);
}

static const char *take_number(const char *text, uint64_t *ret)
{
	char *end;
	if (!text || !isxdigit((unsigned char)*text))
		return NULL;
	*ret = strtoull(text, &end, 16);
	return isblank((unsigned char)*end) ? end + strspn(end, " \t") : NULL;
}

static bool parse_line(struct cursor line, struct code_piece *ret, struct cursor *name_ret)
{
	uint64_t size = 0;
	const char *name = take_number(take_number((const char *)line.next, &ret->addr), &size);
	if (!name || size > CODE_MAX_SIZE)
		return false;
	const char *end = (const char *)line.next + line.left - 1;
	end -= end > name && end[-1] == '\r';
	ret->size = (uint32_t)size;
	*name_ret = cursor_over(name, (size_t)(end - name));
	return end > name && !memchr(name, 0, name_ret->left);
}

static bool is_blank(struct cursor line)
{
	return strspn((const char *)line.next, " \t\r") == line.left - 1;
}

static struct cursor without_byte_order_mark(struct cursor line)
{
	static const char mark[] = "\xef\xbb\xbf";
	if (line.left > strlen(mark) && memcmp(line.next, mark, strlen(mark)) == 0)
		cursor_bytes(&line, strlen(mark));
	return line;
}

/* jcmd writes the whole map again each time that it is asked. */
static bool was_rewritten(struct code_file *file)
{
	const struct buffer *last = &file->last_line;
	struct cursor now = code_file_bytes(file, file->read_up_to - last->count, last->count);
	return now.left != last->count ||
	       (now.left && memcmp(now.next, last->items, now.left) != 0);
}

static void read_on(struct code_file *file, uint64_t now_ns)
{
	(void)now_ns;
	if (was_rewritten(file)) {
		/* The old lines still say what ran earlier, but must leave room for the new. */
		if (file->index.pieces.count > CODE_MAX_PIECES / 2)
			code_file_drop_pieces(file);
		file->read_up_to = file->unordered_size = file->last_line.count = 0;
	}
	for (struct cursor line;
	     !file->is_abandoned && (line = line_at(file, file->read_up_to)).left;) {
		struct code_piece piece = {.record_at = file->read_up_to};
		struct cursor name;
		struct cursor text = file->read_up_to ? line : without_byte_order_mark(line);
		if (parse_line(text, &piece, &name))
			code_file_add(file, piece, (const char *)name.next, name.left);
		else
			code_file_skip(file, is_blank(text) ? NULL
							    : "lines that are not START SIZE NAME");
		file->read_up_to += line.left;
		file->last_line.count = 0;
		buffer_put_bytes(&file->last_line, line.next, line.left);
	}
	if (!file->is_abandoned && file->size > file->read_up_to + MAX_LINE)
		code_file_abandon(file, "has an endless line");
}

static bool describe(struct code_file *file, const struct code_piece *piece, struct arena *arena,
		     struct code_description *ret)
{
	(void)file;
	*ret = (struct code_description){.name = arena_strdup(arena, piece->name)};
	return true;
}

const struct code_format perf_map_format = {read_on, describe};
