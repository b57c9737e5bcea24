#include "record/runtime/python/codes.h"

#include <sys/param.h>

#include "format/base/buffer.h"
#include "format/base/text.h"
#include "format/jit/script_name.h"
#include "record/runtime/python/lines.h"
#include "record/runtime/python/remote_code.h"

enum {
	USUAL_SIZE = 2 << 20,
	LARGEST_SIZE = 32 << 20,
	KEY_SIZE = 48,
	FRAME_SIZE = 128,
	TEXTS = 3,
};

struct line_frame {
	struct opa_frame frame; /* first, so that the two convert */
	struct line_frame *older;
};

struct python_code {
	uint64_t contents_hash;
	ARRAY(uint64_t) keys;
	char *name, *file;
	struct opa_function function;
	struct opa_source source;
	struct python_lines lines;
	struct map frame_by_line;
	struct line_frame *frames;
	size_t size;
	bool is_hidden, is_used, may_last;
};

static void destroy_code(struct python_code *code)
{
	for (struct line_frame *frame = code->frames, *older; frame; frame = older) {
		older = frame->older;
		free((void *)frame->frame.scopes);
		free(frame);
	}
	map_deinit(&code->frame_by_line);
	array_deinit(&code->lines);
	array_deinit(&code->keys);
	free(code->name);
	free(code->file);
	free(code);
}

void python_codes_deinit(struct python_codes *codes)
{
	array_for_each(code, &codes->all)
		destroy_code(*code);
	array_deinit(&codes->all);
	map_deinit(&codes->by_key);
	map_deinit(&codes->by_contents);
}

static bool take_item(struct cursor *chain, struct python_item *ret, struct cursor *contents_ret)
{
	const void *start = cursor_bytes(chain, sizeof(*ret));
	if (!start)
		return false;
	memcpy(ret, start, sizeof(*ret));
	*contents_ret = cursor_slice(chain, ret->size);
	cursor_bytes(chain, -(uint64_t)ret->size % sizeof(uint64_t));
	return !chain->overrun;
}

/* Strings come out as UTF-8. */
static bool take_text(struct python_codes *codes, struct cursor *chain, bool is_table,
		      struct buffer *ret)
{
	struct python_item item;
	struct cursor contents;
	AUTO(buffer_deinit) struct buffer fetched = {0};
	if (!take_item(chain, &item, &contents) || item.kind != PYTHON_TEXT)
		return false;
	if (!item.width) {
		python_read_text(codes->memory, codes->layout, item.value, is_table, &fetched);
		struct cursor again = cursor_over(fetched.items, fetched.count);
		if (!take_item(&again, &item, &contents) || !item.width)
			return false;
	}
	if (is_table)
		buffer_put_bytes(ret, contents.next, contents.left);
	while (!is_table && contents.left >= item.width && item.width <= 4)
		text_put_character(ret, (uint32_t)cursor_uint(&contents, item.width));
	buffer_put_u8(ret, 0);
	return true;
}

static void grow(struct python_codes *codes, struct python_code *code, size_t size)
{
	code->size += size;
	codes->size += size;
}

static struct python_code *add_code(struct python_codes *codes, const struct buffer texts[TEXTS],
				    uint32_t first_line)
{
	struct python_code *code = mem_zeroed(1, sizeof(*code));
	const char *name = (const char *)texts[0].items;
	code->file = mem_strdup((const char *)texts[1].items);
	code->name = script_name_for_python(name, code->file, first_line);
	/* From 3.13 a call of a class runs through such a piece of bytecode. */
	code->is_hidden = strcmp(name, "__init__") == 0 && strcmp(code->file, "__init__") == 0;
	python_lines_decode(cursor_over(texts[2].items, texts[2].count - 1), codes->layout->minor,
			    first_line, &code->lines);
	code->function = jit_image_function(codes->image, code->name, 0, code->lines.count + 1);
	code->function.code_kind = OPA_CODE_BYTECODE;
	/* Such as <string> and <frozen os>. */
	bool has_file = code->file[0] != '<';
	code->source = (struct opa_source){code->name, has_file ? code->file : "", first_line, {0}};
	array_push(&codes->all, code);
	grow(codes, code,
	     sizeof(*code) + 2 * texts[1].count +
		     code->lines.capacity * sizeof(*code->lines.items));
	return code;
}

static uint64_t hash_contents(const struct buffer texts[TEXTS], uint32_t first_line)
{
	uint64_t hash = python_mix(TEXTS, first_line);
	for (size_t i = 0; i < TEXTS; i++) {
		hash = python_mix(hash, texts[i].count);
		array_for_each(byte, &texts[i])
			hash = python_mix(hash, *byte);
	}
	return hash;
}

/* Each CPU describes the same code, and eval makes the same code again. */
static void take_code(struct python_codes *codes, struct cursor *chain,
		      const struct python_item *item)
{
	struct buffer texts[TEXTS] = {0};
	bool is_wanted =
		!map_get(&codes->by_key, item->value).pointer && codes->size < LARGEST_SIZE;
	for (size_t i = 0; is_wanted && i < TEXTS; i++)
		is_wanted = take_text(codes, chain, i == TEXTS - 1, &texts[i]);
	if (is_wanted) {
		uint64_t hash = hash_contents(texts, (uint32_t)item->number);
		struct python_code *code = map_get(&codes->by_contents, hash).pointer;
		code = code ? code : add_code(codes, texts, (uint32_t)item->number);
		code->contents_hash = hash;
		code->is_used = true;
		array_push(&code->keys, item->value);
		grow(codes, code, KEY_SIZE);
		map_put_pointer(&codes->by_contents, hash, code);
		map_put_pointer(&codes->by_key, item->value, code);
	}
	for (size_t i = 0; i < TEXTS; i++)
		buffer_deinit(&texts[i]);
}

bool python_codes_take(struct python_codes *codes, struct cursor *chain, struct python_item *ret)
{
	for (struct cursor contents; take_item(chain, ret, &contents);) {
		if (ret->kind == PYTHON_CODE)
			take_code(codes, chain, ret);
		else if (ret->kind != PYTHON_TEXT)
			return true;
	}
	return false;
}

static struct opa_frame *unknown_frame(struct python_codes *codes)
{
	if (!codes->unknown_frame.function) {
		codes->unknown_function =
			jit_image_function(codes->image, OPA_UNKNOWN_PYTHON_NAME, 0, 1);
		codes->unknown_function.code_kind = OPA_CODE_BYTECODE;
		codes->unknown_frame = (struct opa_frame){.function = &codes->unknown_function,
							  .offset = codes->unknown_function.start};
	}
	return &codes->unknown_frame;
}

struct opa_frame *python_codes_frame(struct python_codes *codes, const struct python_item *item,
				     bool may_last)
{
	struct python_code *code = map_get(&codes->by_key, item->value).pointer;
	codes->has_missed |= !code && item->value != PYTHON_UNKNOWN_CODE;
	if (!code)
		return unknown_frame(codes);
	code->is_used = true;
	code->may_last |= may_last;
	if (code->is_hidden)
		return NULL;
	/* A frame that has not begun is before the first entry. */
	size_t begun =
		item->number < 0 ? 0 : array_count_up_to(&code->lines, (uint64_t)item->number);
	uint32_t line = begun ? code->lines.items[begun - 1].line : code->source.first_line;
	struct line_frame *known = map_get(&code->frame_by_line, line).pointer;
	if (known)
		return &known->frame;
	struct opa_scopes *scopes = mem_zeroed(1, opa_scopes_size(1));
	scopes->items[scopes->count++] = (struct opa_scope){&code->source, line};
	known = mem_zeroed(1, sizeof(*known));
	*known = (struct line_frame){{&code->function, code->function.start + begun, {0}, scopes},
				     code->frames};
	code->frames = known;
	map_put_pointer(&code->frame_by_line, line, known);
	grow(codes, code, FRAME_SIZE);
	return &known->frame;
}

static void forget_keys(struct python_codes *codes, struct python_code *code, size_t kept)
{
	size_t dropped = code->keys.count - MIN(kept, code->keys.count);
	for (size_t i = 0; i < dropped; i++)
		map_remove(&codes->by_key, code->keys.items[i]);
	code->keys.count -= dropped;
	memmove(code->keys.items, code->keys.items + dropped, code->keys.count * sizeof(uint64_t));
	code->size -= dropped * KEY_SIZE;
	codes->size -= dropped * KEY_SIZE;
}

bool python_codes_trim(struct python_codes *codes)
{
	enum {
		KEPT_KEYS = 64
	};
	bool is_full = codes->size > MAX(USUAL_SIZE, 2 * codes->kept_size);
	bool spares_lasting = codes->size < LARGEST_SIZE / 4;
	size_t kept = 0;
	array_for_each(item, &codes->all) {
		struct python_code *code = *item;
		bool stays = !is_full || code->is_used || (code->may_last && spares_lasting);
		code->is_used = false;
		if (is_full)
			forget_keys(codes, code, stays ? KEPT_KEYS : 0);
		if (stays) {
			codes->all.items[kept++] = code;
			continue;
		}
		codes->size -= code->size;
		map_remove(&codes->by_contents, code->contents_hash);
		destroy_code(code);
	}
	codes->all.count = kept;
	if (is_full)
		codes->kept_size = MIN(codes->size, LARGEST_SIZE / 8);
	return is_full;
}
