#include "record/runtime/python/remote_code.h"

#include <sys/param.h>

#include "format/base/map.h"

enum {
	LEVEL_STEP = 12,
	HIGHEST_LEVEL = 3 * LEVEL_STEP,
};

/* What cannot be read comes out as zeros. */
static void gather(struct remote *memory, const uint64_t *addrs, size_t count, size_t size,
		   struct python_object *ret)
{
	struct remote_piece pieces[REMOTE_MAX_GATHERED] = {0};
	uint8_t bytes[REMOTE_MAX_GATHERED * sizeof(*ret)];
	for (size_t i = 0; i < count; i++)
		pieces[i] = (struct remote_piece){addrs[i], size};
	remote_read_pieces(memory, pieces, count, bytes);
	memset(ret, 0, count * sizeof(*ret));
	for (size_t i = 0; i < count; i++)
		memcpy(&ret[i], bytes + i * size, size);
}

void python_read_text(struct remote *memory, const struct python_layout *layout, uint64_t addr,
		      bool is_table, struct buffer *ret)
{
	struct python_object header = {0};
	struct python_text text = {0};
	if (remote_read(memory, addr, &header,
			is_table ? layout->bytes_start : layout->ascii_start))
		text = python_text_of(layout, addr, &header, is_table);
	struct python_item item = {PYTHON_TEXT, text.width, (uint16_t)text.size, 0, addr};
	size_t room = roundup(item.size, sizeof(uint64_t));
	array_reserve(ret, sizeof(item) + room);
	uint8_t *contents = memset(ret->items + ret->count + sizeof(item), 0, room);
	if (item.size && !remote_read(memory, text.addr, contents, item.size))
		item.width = 0;
	buffer_put_bytes(ret, &item, sizeof(item));
	ret->count += room;
}

static void mix_in_texts(const struct python_reader *reader, struct python_batch *batch,
			 uint8_t field)
{
	uint64_t addrs[REMOTE_MAX_GATHERED];
	struct python_object texts[REMOTE_MAX_GATHERED];
	for (size_t i = 0; i < batch->count; i++)
		addrs[i] = python_field(&batch->codes[i], field);
	gather(reader->memory, addrs, batch->count, PYTHON_TEXT_START_SIZE, texts);
	for (size_t i = 0; i < batch->count; i++)
		batch->keys[i] = python_mix(batch->keys[i], python_text_hash(&texts[i]));
}

void python_fill_batch(const struct python_reader *reader, const struct python_raw_frame *frames,
		       const struct python_raw_frame *end, struct python_batch *batch)
{
	const struct python_layout *layout = &reader->process->layout;
	for (batch->count = 0; frames < end && batch->count < REMOTE_MAX_GATHERED; frames++)
		if (frames->code)
			batch->addrs[batch->count++] = frames->code;
	gather(reader->memory, batch->addrs, batch->count, layout->code_size, batch->codes);
	for (size_t i = 0; i < batch->count; i++)
		batch->keys[i] =
			python_code_key(reader->process, batch->addrs[i], &batch->codes[i]);
	if (!layout->version) {
		mix_in_texts(reader, batch, layout->name);
		mix_in_texts(reader, batch, layout->file);
	}
}

bool python_is_seen(const struct python_reader *reader, uint64_t key)
{
	return reader->seen[key % PYTHON_SEEN_SLOTS] == (uint32_t)(key >> 32) + reader->salt;
}

/* Freed code looks as it did, but for its count of references: that is zero, or a pointer. */
static bool is_code(const struct python_reader *reader, const struct python_object *object)
{
	const struct python_layout *layout = &reader->process->layout;
	if (python_field(object, layout->type) != reader->process->code_type)
		return false;
	bool is_free_threaded = layout->type > sizeof(uint64_t);
	if (is_free_threaded)
		return object->words[1] >> 32 || object->words[2] >> 2;
	return (uint32_t)object->words[0] && !(uint16_t)(object->words[0] >> 32);
}

bool python_has_turnover(const struct python_turnover *turnover)
{
	return turnover->level > LEVEL_STEP;
}

static bool is_still_there(const struct python_reader *reader, const struct python_raw_frame *frame,
			   uint64_t key)
{
	struct python_batch again = {0};
	python_fill_batch(reader, frame, frame + 1, &again);
	struct python_turnover *turnover = reader->turnover;
	struct python_occupant *last =
		&turnover->occupants[map_hash(frame->code) % PYTHON_OCCUPANT_SLOTS];
	const struct python_occupant now = {(uint32_t)frame->code, (uint32_t)key};
	bool is_alive = is_code(reader, again.codes), is_same = again.keys[0] == key;
	if ((is_alive && !is_same) || (last->addr == now.addr && last->key != now.key))
		turnover->level = MIN(turnover->level + LEVEL_STEP, HIGHEST_LEVEL);
	*last = now;
	return is_alive && is_same;
}

bool python_describe_code(const struct python_reader *reader, const struct python_raw_frame *frame,
			  const struct python_object *code, uint64_t key, int64_t *position_ret,
			  struct buffer *out)
{
	const struct python_layout *layout = &reader->process->layout;
	uint64_t copy_at = python_field(code, layout->copies) + 8 + UINT64_C(8) * frame->copy;
	uint64_t start = frame->copy ? remote_number(reader->memory, copy_at, sizeof(uint64_t))
				     : frame->code + layout->bytecode;
	int64_t position = layout->bytecode ? (int64_t)(frame->position - start) / 2
					    : (int32_t)frame->position;
	*position_ret = position;
	if (!is_code(reader, code) || position < -1 ||
	    (layout->bytecode && position >= (int64_t)python_field(code, layout->size)))
		return false;
	if (python_is_seen(reader, key))
		return true;
	size_t start_count = out->count;
	python_put_item(out, PYTHON_CODE, python_field(code, layout->first_line), key);
	python_read_text(reader->memory, layout, python_field(code, layout->name), false, out);
	python_read_text(reader->memory, layout, python_field(code, layout->file), false, out);
	python_read_text(reader->memory, layout, python_field(code, layout->line_table), true, out);
	/* Its texts go with it, and it may have gone meanwhile. */
	if (!is_still_there(reader, frame, key)) {
		out->count = start_count;
		return false;
	}
	reader->seen[key % PYTHON_SEEN_SLOTS] = (uint32_t)(key >> 32) + reader->salt;
	return true;
}
