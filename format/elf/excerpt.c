#include "format/elf/excerpt.h"

#include "format/base/cursor.h"
#include "format/base/file.h"
#include "format/base/map.h"

#define MAX_ELF_SIZE (1ULL << 32)

/* An entry takes many times the memory of its few bytes. */
enum {
	MAX_ENTRIES = 1 << 21,
	PAGE_ENTRIES = 64, /* a piece takes a page of the file at least */
};

void excerpt_deinit(struct excerpt *excerpt)
{
	array_deinit(&excerpt->pieces);
	array_deinit(&excerpt->labels);
	array_deinit(&excerpt->frames);
	array_deinit(&excerpt->lines);
	arena_deinit(&excerpt->arena);
}

static void put_text(struct buffer *out, struct interner *texts, const char *text)
{
	buffer_put_varint(out, text ? intern(texts, text, strlen(text)) + 1 : 0);
}

static void put_position(struct buffer *out, struct interner *texts,
			 struct source_position position)
{
	put_text(out, texts, position.file);
	buffer_put_varint(out, position.line);
}

static void put_sources(const struct excerpt *excerpt, struct buffer *out)
{
	AUTO(interner_deinit) struct interner texts = {0};
	AUTO(buffer_deinit) struct buffer frames = {0};
	buffer_put_varint(&frames, excerpt->frames.count);
	array_for_each(frame, &excerpt->frames) {
		uint32_t number = (uint32_t)(frame - excerpt->frames.items) + 1;
		buffer_put_varint(&frames, frame->inlined_into ? number - frame->inlined_into : 0);
		put_text(&frames, &texts, frame->source.function);
		put_position(&frames, &texts, frame->source.declared);
		put_position(&frames, &texts, frame->source.at);
	}
	buffer_put_varint(out, texts.keys.count);
	array_for_each(text, &texts.keys)
		buffer_put_string(out, text->bytes);
	buffer_put_bytes(out, frames.items, frames.count);
	buffer_put_varint(out, excerpt->lines.count);
	struct excerpt_lines last = {0};
	array_for_each(lines, &excerpt->lines) {
		buffer_put_varint(out, lines->start - last.end);
		buffer_put_varint(out, lines->end - lines->start);
		buffer_put_difference(out, (uint64_t)lines->innermost_frame - last.innermost_frame);
		last = *lines;
	}
}

void excerpt_encode(const struct excerpt *excerpt, struct buffer *out)
{
	uint64_t last = 0;
	buffer_put_varint(out, excerpt->pieces.count);
	array_for_each(piece, &excerpt->pieces) {
		buffer_put_varint(out, piece->file_offset - last);
		buffer_put_varint(out, piece->size);
		buffer_put_bytes(out, piece->bytes, (size_t)piece->size);
		last = piece->file_offset + piece->size;
	}
	last = 0;
	buffer_put_varint(out, excerpt->labels.count);
	array_for_each(label, &excerpt->labels) {
		buffer_put_varint(out, label->from - last);
		buffer_put_difference(out, label->from - label->name_addr);
		last = label->from;
	}
	array_for_each(label, &excerpt->labels)
		buffer_put_string(out, label->name);
	put_sources(excerpt, out);
}

static size_t take_count(struct cursor *c, struct expansion *expansion, unsigned weight)
{
	uint64_t count = cursor_varint(c);
	c->overrun |= count > MAX_ENTRIES || count > c->left ||
		      !expansion_add(expansion, EXPANSION_ENTRIES, count * weight);
	return c->overrun ? 0 : (size_t)count;
}

static uint64_t take_sum(struct cursor *c, uint64_t base)
{
	uint64_t sum;
	c->overrun |= __builtin_add_overflow(base, cursor_varint(c), &sum);
	return sum;
}

static void take_pieces(struct excerpt *excerpt, struct cursor *c, struct expansion *expansion)
{
	uint64_t end = 0;
	for (size_t left = take_count(c, expansion, PAGE_ENTRIES); left && !c->overrun; left--) {
		uint64_t start = take_sum(c, end);
		end = take_sum(c, start);
		const void *bytes = cursor_bytes(c, end - start);
		array_push(&excerpt->pieces, (struct excerpt_piece){start, end - start, bytes});
	}
	c->overrun |= end > MAX_ELF_SIZE;
}

static void take_labels(struct excerpt *excerpt, struct cursor *c, struct expansion *expansion)
{
	uint64_t from = 0;
	for (size_t left = take_count(c, expansion, ENTRY_SMALL); left && !c->overrun; left--) {
		from = take_sum(c, from);
		uint64_t name_addr = from - cursor_difference(c);
		array_push(&excerpt->labels, (struct excerpt_label){from, name_addr, NULL});
	}
	array_for_each(label, &excerpt->labels)
		label->name = cursor_string(c);
}

static const char *take_text(struct cursor *c, const struct string_list *texts)
{
	uint64_t number = cursor_varint(c);
	c->overrun |= number > texts->count;
	return number && !c->overrun ? texts->items[number - 1] : NULL;
}

static struct source_position take_position(struct cursor *c, const struct string_list *texts)
{
	const char *file = take_text(c, texts);
	return (struct source_position){file, (uint32_t)cursor_varint(c)};
}

static void take_frames(struct excerpt *excerpt, struct cursor *c, struct expansion *expansion)
{
	AUTO(string_list_deinit) struct string_list texts = {0};
	for (size_t left = take_count(c, expansion, ENTRY_SMALL); left && !c->overrun; left--)
		array_push(&texts, cursor_string(c));
	for (size_t left = take_count(c, expansion, ENTRY_USUAL); left && !c->overrun; left--) {
		struct excerpt_frame frame = {0};
		uint64_t distance = cursor_varint(c);
		if (distance && distance <= excerpt->frames.count) {
			frame.inlined_into = (uint32_t)(excerpt->frames.count + 1 - distance);
			frame.depth = excerpt->frames.items[frame.inlined_into - 1].depth + 1;
		}
		c->overrun |=
			distance > excerpt->frames.count || frame.depth >= EXCERPT_MAX_INLINING;
		frame.source.function = take_text(c, &texts);
		frame.source.declared = take_position(c, &texts);
		frame.source.at = take_position(c, &texts);
		array_push(&excerpt->frames, frame);
	}
}

static void take_lines(struct excerpt *excerpt, struct cursor *c, struct expansion *expansion)
{
	struct excerpt_lines lines = {0};
	for (size_t left = take_count(c, expansion, ENTRY_SMALL); left && !c->overrun; left--) {
		lines.start = take_sum(c, lines.end);
		lines.end = take_sum(c, lines.start);
		lines.innermost_frame += (uint32_t)cursor_difference(c);
		c->overrun |= lines.innermost_frame > excerpt->frames.count;
		array_push(&excerpt->lines, lines);
	}
}

bool excerpt_decode(struct excerpt *excerpt, const void *bytes, size_t size,
		    struct expansion *expansion)
{
	struct cursor c = cursor_over(bytes, size);
	take_pieces(excerpt, &c, expansion);
	take_labels(excerpt, &c, expansion);
	take_frames(excerpt, &c, expansion);
	take_lines(excerpt, &c, expansion);
	return !c.overrun;
}

bool excerpt_write_elf(const struct excerpt *excerpt, int fd)
{
	array_for_each(piece, &excerpt->pieces)
		if (lseek(fd, (off_t)piece->file_offset, SEEK_SET) < 0 ||
		    !file_write_all(fd, piece->bytes, (size_t)piece->size))
			return false;
	return true;
}

bool excerpt_holds(const struct excerpt *excerpt, uint64_t file_offset, uint64_t size)
{
	size_t before = array_count_up_to(&excerpt->pieces, file_offset);
	const struct excerpt_piece *piece = before ? &excerpt->pieces.items[before - 1] : NULL;
	return piece && size <= piece->size &&
	       file_offset - piece->file_offset <= piece->size - size;
}

const struct excerpt_label *excerpt_find_label(const struct excerpt *excerpt, uint64_t elf_addr)
{
	size_t before = array_count_up_to(&excerpt->labels, elf_addr);
	return before ? &excerpt->labels.items[before - 1] : NULL;
}

void excerpt_find_sources(const struct excerpt *excerpt, uint64_t elf_addr,
			  struct source_frame_list *ret)
{
	ret->count = 0;
	size_t before = array_count_up_to(&excerpt->lines, elf_addr);
	if (!before || elf_addr >= excerpt->lines.items[before - 1].end)
		return;
	for (uint32_t number = excerpt->lines.items[before - 1].innermost_frame; number;
	     number = excerpt->frames.items[number - 1].inlined_into)
		array_push(ret, excerpt->frames.items[number - 1].source);
}
