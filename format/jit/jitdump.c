/* perf's jitdump, with the records that our agents add. See protocol.h. */
#include <fnmatch.h>
#include <sys/param.h>

#include "format/archive/types.h"
#include "format/base/cursor.h"
#include "format/base/text.h"
#include "format/jit/code_file.h"
#include "format/jit/code_index.h"
#include "format/jit/line_bias.h"
#include "format/jit/protocol.h"
#include "format/jit/script_name.h"

enum {
	MAX_RECORD = 64 << 20,
	/* Enough of a record to index it. */
	RECORD_PEEK = 512,
	MAX_LINES_SIZE = 4 << 20,
	MAX_SOURCES = 1 << 16,
};

#define V8_PADDING 0xdeadbeefU
#define LLVM_DIRECTORY "/llvm-IR-jit-"
#define SAME_FILE "\xff"
#define CLOCK_TOLERANCE_NS UINT64_C(10000000000)

struct record {
	uint32_t type, size;
	uint64_t time_ns;
	struct cursor body;
};

struct load {
	uint64_t addr, size;
};

static bool read_record(struct code_file *file, uint64_t offset, size_t most, struct record *ret)
{
	struct cursor c = code_file_bytes(file, offset, JITDUMP_RECORD_START_SIZE);
	ret->type = cursor_u32(&c);
	ret->size = cursor_u32(&c);
	ret->time_ns = cursor_u64(&c);
	size_t size = MAX(ret->size, JITDUMP_RECORD_START_SIZE) - JITDUMP_RECORD_START_SIZE;
	ret->body = code_file_bytes(file, offset + JITDUMP_RECORD_START_SIZE, MIN(size, most));
	return !c.overrun;
}

static bool take_load(struct cursor *body, struct load *ret)
{
	cursor_bytes(body, 16);
	ret->addr = cursor_u64(body);
	ret->size = cursor_u64(body);
	cursor_u64(body);
	return !body->overrun && ret->size <= CODE_MAX_SIZE;
}

static bool read_header(struct code_file *file)
{
	struct cursor c = code_file_bytes(file, 0, JITDUMP_HEADER_SIZE);
	uint32_t magic = cursor_u32(&c), version = cursor_u32(&c), size = cursor_u32(&c);
	cursor_u32(&c);
	file->is_from_v8 = cursor_u32(&c) == V8_PADDING;
	file->line_bias = line_bias_begin(file->is_from_v8 || strstr(file->name, LLVM_DIRECTORY));
	cursor_bytes(&c, 12);
	file->flags = cursor_u64(&c);
	if (c.overrun)
		return false;
	if (magic == JITDUMP_MAGIC && version == 1 && size >= JITDUMP_HEADER_SIZE)
		file->read_up_to = size;
	else
		code_file_abandon(file, "has no jitdump header");
	return !file->is_abandoned;
}

static uint64_t usable_time(struct code_file *file, uint64_t time_ns, uint64_t now_ns)
{
	const struct code_clock *clock = &file->clock;
	uint64_t ours_ns = time_ns - (uint64_t)clock->offset_ns;
	if (time_ns && ours_ns > clock->earliest_ns &&
	    ours_ns < now_ns + (clock->earliest_ns ? 0 : CLOCK_TOLERANCE_NS) &&
	    !(file->flags & JITDUMP_FLAG_CPU_CLOCK))
		return ours_ns;
	notes_add(file->notes,
		  "the times in %s are not from CLOCK_MONOTONIC: code at a reused address may "
		  "be ambiguous",
		  file->name);
	return 0;
}

struct line_entry {
	uint64_t addr;
	uint32_t line;
	const char *file;
};

/* Unless `script` is NULL, the file is taken to be that, whatever the bytes in its place. */
static bool take_line(struct cursor *c, const char *script, struct line_entry *ret)
{
	ret->addr = cursor_u64(c);
	ret->line = cursor_u32(c);
	cursor_u32(c);
	ret->file = script ? script : cursor_string(c);
	if (script)
		cursor_bytes(c, strlen(script) + 1);
	return !c->overrun;
}

/* Whatever was said of the piece's samples is to be said again. */
static void change_lines(struct code_file *file, struct code_piece *piece)
{
	piece->image_offset = piece->segment_with_code = 0;
	file->changed_from_ns = MIN(file->changed_from_ns, piece->from_ns);
}

static void learn_line_bias(struct code_file *file, uint64_t lines_at, const struct load *load)
{
	struct record record;
	if (!line_bias_wants_evidence(&file->line_bias) ||
	    !read_record(file, lines_at, MAX_LINES_SIZE, &record))
		return;
	struct line_span span = {.code_size = load->size};
	struct line_entry entry;
	cursor_u64(&record.body);
	for (uint64_t count = cursor_u64(&record.body);
	     count > 0 && take_line(&record.body, NULL, &entry); count--)
		line_span_add(&span, entry.addr - load->addr);
	if (record.body.overrun || record.body.left >= sizeof(uint64_t) ||
	    !line_bias_learn(&file->line_bias, &span))
		return;
	array_for_each(piece, &file->index.pieces)
		if (piece->lines_at)
			change_lines(file, piece);
}

static bool index_load(struct code_file *file, struct record *record, uint64_t now_ns)
{
	struct load load;
	if (!take_load(&record->body, &load))
		return false;
	struct code_piece piece = {
		.addr = load.addr,
		.size = (uint32_t)load.size,
		.from_ns = usable_time(file, record->time_ns, now_ns),
		.record_at = file->read_up_to,
		.lines_at = file->pending_lines_addr == load.addr ? file->pending_lines_at : 0,
		.is_announced_late = file->flags & JITDUMP_FLAG_ANNOUNCED_LATE,
	};
	if (file->pending_unwinding_at && piece.record_at - file->pending_unwinding_at < UINT32_MAX)
		piece.unwinding_distance = (uint32_t)(piece.record_at - file->pending_unwinding_at);
	file->pending_lines_at = file->pending_unwinding_at = 0;
	const char *name = (const char *)record->body.next;
	code_file_add(file, piece, name, strnlen(name, record->body.left));
	if (piece.lines_at)
		learn_line_bias(file, piece.lines_at, &load);
	return true;
}

static bool index_move(struct code_file *file, struct record *record, uint64_t now_ns)
{
	cursor_bytes(&record->body, 16);
	struct code_piece *old = code_index_starting_at(&file->index, cursor_u64(&record->body));
	uint64_t addr = cursor_u64(&record->body);
	if (old && !record->body.overrun) {
		struct code_piece moved = {.addr = addr,
					   .size = old->size,
					   .from_ns = usable_time(file, record->time_ns, now_ns),
					   .record_at = old->record_at,
					   .lines_at = old->lines_at,
					   .unwinding_distance = old->unwinding_distance};
		if (moved.from_ns)
			code_file_end(file, old, moved.from_ns);
		code_file_add(file, moved, "", 0);
	}
	return !record->body.overrun;
}

static bool index_record(struct code_file *file, struct record *record, uint64_t now_ns)
{
	struct code_piece *piece;
	switch (record->type) {
	case JITDUMP_LOAD:
		return index_load(file, record, now_ns);
	case JITDUMP_MOVE:
		return index_move(file, record, now_ns);
	case JITDUMP_LINES:
		file->pending_lines_addr = cursor_u64(&record->body);
		file->pending_lines_at = file->read_up_to;
		break;
	case JITDUMP_UNWINDING:
		file->pending_unwinding_at = file->read_up_to;
		file->has_unwinding = true;
		break;
	case JITDUMP_UNLOAD:
		piece = code_index_starting_at(&file->index, cursor_u64(&record->body));
		if (piece && piece->from_ns)
			code_file_end(file, piece, usable_time(file, record->time_ns, now_ns));
		break;
	case JITDUMP_SCOPES:
		piece = code_index_starting_at(&file->index, cursor_u64(&record->body));
		if (piece) {
			piece->lines_at = file->read_up_to;
			change_lines(file, piece);
		}
		break;
	default:
		break;
	}
	return !record->body.overrun;
}

static void read_on(struct code_file *file, uint64_t now_ns)
{
	if (!file->read_up_to && !read_header(file))
		return;
	for (struct record record;
	     !file->is_abandoned && read_record(file, file->read_up_to, RECORD_PEEK, &record);) {
		bool is_sized =
			record.size >= JITDUMP_RECORD_START_SIZE && record.size <= MAX_RECORD;
		if (is_sized && file->read_up_to + record.size > file->size)
			return;
		if (!is_sized) {
			code_file_abandon(file, "is garbled");
			return;
		}
		if (!index_record(file, &record, now_ns))
			code_file_skip(file, "garbled records");
		file->read_up_to += record.size;
	}
}

struct range_list {
	ARRAY_FIELDS(struct line_range);
};

static void set_scope(struct opa_scope *scope, struct opa_source *source, uint64_t line)
{
	*scope = (struct opa_scope){source, line <= INT32_MAX ? (uint32_t)line : 0};
	if (scope->line && (!source->first_line || scope->line < source->first_line))
		source->first_line = scope->line;
}

static struct opa_source *add_source(const char *function, const char *file, struct arena *arena)
{
	struct opa_source *source = arena_zeroed(arena, sizeof(*source));
	source->function = arena_strdup(arena, function);
	source->file = arena_strdup(arena, file);
	return source;
}

static bool is_text(const char *text)
{
	AUTO_FREE char *printable = text_printable(text);
	return strcmp(printable, text) == 0;
}

/* False if the entries do not fill the record. */
static bool parse_lines(const struct code_file *file, struct cursor c, const struct load *load,
			const char *script, struct arena *arena, struct range_list *ret)
{
	cursor_u64(&c);
	struct opa_source *source = NULL;
	ret->count = 0;
	for (uint64_t count = cursor_u64(&c); count > 0; count--) {
		struct line_entry entry;
		if (!take_line(&c, script, &entry))
			return false;
		if (!source ||
		    (strcmp(entry.file, source->file) != 0 && strcmp(entry.file, SAME_FILE) != 0)) {
			if (file->is_from_v8 && !is_text(entry.file))
				return false;
			source = add_source("", entry.file, arena);
		}
		uint64_t start = entry.addr - file->line_bias.bytes - load->addr;
		if (start >= load->size)
			continue;
		struct opa_scopes *scopes = arena_zeroed(arena, opa_scopes_size(1));
		set_scope(&scopes->items[scopes->count++], source, entry.line);
		array_push(ret, (struct line_range){start, scopes});
	}
	return c.left < sizeof(uint64_t);
}

static void read_lines(const struct code_file *file, struct cursor c, const struct load *load,
		       const char *name, struct arena *arena, struct range_list *ret)
{
	if (!file->line_bias.is_known) {
		notes_add(file->notes,
			  "%s does not show whether its line addresses are shifted for perf "
			  "inject: its lines are not used until it does",
			  file->name);
		return;
	}
	if (parse_lines(file, c, load, NULL, arena, ret))
		return;
	/* V8 often writes freed memory in place of the file's name, though of the right length. */
	struct script_name js;
	if (!file->is_from_v8 || !script_name_parse(name, &js) ||
	    !parse_lines(file, c, load, arena_copy(arena, js.script, (size_t)js.script_size), arena,
			 ret))
		ret->count = 0;
}

static void parse_scopes(struct cursor c, struct arena *arena, struct range_list *ret)
{
	cursor_u64(&c);
	ARRAY(struct opa_source *) sources = {0};
	uint64_t count = cursor_varint(&c);
	for (c.overrun |= count > MAX_SOURCES; count > 0 && !c.overrun; count--) {
		const char *function = cursor_string(&c);
		struct opa_source *source = add_source(function, cursor_string(&c), arena);
		array_push(&sources, source);
	}
	for (uint64_t start = 0; c.left && !c.overrun;) {
		start += cursor_varint(&c);
		uint64_t depth = cursor_varint(&c);
		struct opa_scopes *scopes =
			depth && depth <= OPA_MAX_SCOPES
				? arena_zeroed(arena, opa_scopes_size((size_t)depth))
				: NULL;
		for (uint64_t i = 0; i < depth && !c.overrun; i++) {
			uint64_t source = cursor_varint(&c), line = cursor_varint(&c);
			c.overrun |= source >= sources.count;
			if (scopes && !c.overrun)
				set_scope(&scopes->items[scopes->count++], sources.items[source],
					  line);
		}
		array_push(ret, (struct line_range){start, c.overrun ? NULL : scopes});
	}
	array_deinit(&sources);
}

static bool describe(struct code_file *file, const struct code_piece *piece, struct arena *arena,
		     struct code_description *ret)
{
	struct record record;
	struct load load;
	if (!read_record(file, piece->record_at, (size_t)2 * OPA_MAX_CONTENTS, &record) ||
	    record.type != JITDUMP_LOAD || !take_load(&record.body, &load) ||
	    load.size != piece->size)
		return false;
	*ret = (struct code_description){.name = arena_strdup(arena, cursor_string(&record.body))};
	if (!*ret->name)
		return false;
	if (record.body.left >= load.size && load.size <= OPA_MAX_CONTENTS)
		ret->code = arena_copy(arena, record.body.next, (size_t)load.size);

	struct range_list ranges = {0};
	if (piece->lines_at && read_record(file, piece->lines_at, MAX_LINES_SIZE, &record) &&
	    record.size <= MAX_LINES_SIZE) {
		if (record.type == JITDUMP_LINES)
			read_lines(file, record.body, &load, ret->name, arena, &ranges);
		else if (record.type == JITDUMP_SCOPES)
			parse_scopes(record.body, arena, &ranges);
	}
	array_sort(&ranges, compare_leading_u64);
	ret->ranges = arena_copy(arena, ranges.items, ranges.count * sizeof(*ranges.items));
	ret->range_count = ranges.count;
	array_deinit(&ranges);
	return true;
}

struct cursor jitdump_eh_frame(struct code_file *file, const struct code_piece *piece)
{
	struct record record;
	if (!piece->unwinding_distance ||
	    !read_record(file, piece->record_at - piece->unwinding_distance, MAX_LINES_SIZE,
			 &record))
		return (struct cursor){0};
	uint64_t size = cursor_u64(&record.body), header_size = cursor_u64(&record.body);
	cursor_u64(&record.body);
	return cursor_slice(&record.body, size - header_size);
}

const struct code_format jitdump_format = {read_on, describe};

bool path_is_jitdump(const char *path)
{
	return fnmatch("jit-*.dump", path_base_name(path), 0) == 0;
}
