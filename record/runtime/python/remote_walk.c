#include "record/runtime/python/remote_walk.h"

#include <sys/param.h>

#include "record/os/host.h"

enum {
	MAX_TOPS = 2,
	MAX_SNAPSHOTS = 6, /* for each */
	FRAME_IS_EXECUTING = 0,
	/* Too short for a function to end, be freed, and have other code compiled into its place. */
	INSTANT_NS = 25 * 1000,
};

struct raw_frame {
	uint64_t code; /* 0 for a shim */
	uint64_t position;
	uint64_t loop; /* as in PYTHON_LOOP, or 0 */
	uint32_t copy;
};

struct raw_frames {
	ARRAY_FIELDS(struct raw_frame);
};

struct top {
	uint64_t frame, c_frame;
};

static uint64_t word_at(const struct python_reader *reader, uint64_t addr)
{
	return remote_number(reader->memory, addr, sizeof(uint64_t));
}

/* 3.10 has only the pthread_t, which points to a descriptor of glibc's or musl's. */
static uint32_t id_of(const struct python_reader *reader, const struct python_object *state)
{
#ifdef __aarch64__
	static const uint16_t places[] = {0xd0, 0x20};
#else
	static const uint16_t places[] = {0x2d0, 0x30};
#endif
	const struct python_layout *layout = &reader->process->layout;
	if (layout->native_id)
		return (uint32_t)python_field(state, layout->native_id);
	return (uint32_t)remote_number(
		reader->memory, python_field(state, layout->pthread) + places[reader->has_musl], 4);
}

static struct top top_of(const struct python_reader *reader, const struct python_object *state)
{
	const struct python_layout *layout = &reader->process->layout;
	uint64_t c_frame = python_field(state, layout->c_frame);
	return (struct top){layout->thread_frame ? python_field(state, layout->thread_frame)
						 : word_at(reader, c_frame + layout->c_current),
			    c_frame};
}

void python_list_threads(const struct python_reader *reader, struct map *ret)
{
	const struct python_layout *layout = &reader->process->layout;
	uint64_t interpreter =
		word_at(reader, reader->process->runtime + layout->first_interpreter);
	uint64_t addr = 0;
	for (size_t steps = 0; (interpreter || addr) && steps < (size_t)8 * PYTHON_MAX_THREADS;
	     steps++) {
		struct python_object state = {0};
		if (!addr) {
			addr = word_at(reader, interpreter + layout->first_thread);
			interpreter = word_at(reader, interpreter + layout->next_interpreter);
			continue;
		}
		if (remote_read(reader->memory, addr, &state, PYTHON_THREAD_SIZE) &&
		    top_of(reader, &state).frame && !map_get(ret, id_of(reader, &state)).number)
			map_put_number(ret, id_of(reader, &state), addr);
		addr = python_field(&state, layout->next_thread);
	}
}

/* False unless it leads to the outermost frame. Frames that share a page are of one moment. */
static bool take_snapshot(const struct python_reader *reader, struct top at, bool is_running,
			  struct raw_frames *ret)
{
	const struct python_layout *layout = &reader->process->layout;
	bool has_shims = layout->minor > PYTHON_LAST_WITHOUT_SHIMS, may_end = false;
	struct remote_burst burst;
	remote_begin_burst(reader->memory, &burst);
	ret->count = 0;
	for (struct python_object frame = {0};
	     at.frame && ret->count < PYTHON_MAX_FRAMES &&
	     remote_read(reader->memory, at.frame, &frame, layout->frame_size);
	     at.frame = python_field(&frame, layout->caller)) {
		uint8_t owner = layout->owner ? (uint8_t)python_field(&frame, layout->owner) : 0;
		struct raw_frame raw = {python_field(&frame, layout->code) & ~UINT64_C(7),
					python_field(&frame, layout->position), 0,
					layout->copy_index
						? (uint32_t)python_field(&frame, layout->copy_index)
						: 0};
		if (is_running && layout->frame_state &&
		    (uint8_t)python_field(&frame, layout->frame_state) != FRAME_IS_EXECUTING)
			break;
		bool is_entry =
			!layout->is_entry || (uint8_t)python_field(&frame, layout->is_entry);
		if (has_shims && owner >= PYTHON_OWNED_BY_LOOP) {
			raw = (struct raw_frame){.loop = at.frame};
		} else if (!has_shims && is_entry) {
			raw.loop = at.c_frame;
			at.c_frame = is_running ? at.c_frame
						: word_at(reader, at.c_frame + layout->c_caller);
		}
		/* A generator that has just yielded has no caller either. */
		may_end = raw.loop && !(is_running && owner == PYTHON_OWNED_BY_GENERATOR);
		array_push(ret, raw);
	}
	remote_end_burst(reader->memory);
	return !at.frame && may_end;
}

/* A frame keeps its contents after its return, while its caller's place may have been taken. */
static bool has_returned(const struct python_reader *reader, const struct raw_frame *frame)
{
	const struct python_layout *layout = &reader->process->layout;
	uint8_t opcode = frame->code && layout->bytecode
				 ? (uint8_t)remote_number(reader->memory, frame->position, 1)
				 : 0;
	return opcode &&
	       (opcode == layout->return_opcodes[0] || opcode == layout->return_opcodes[1]);
}

/* What cannot be read comes out as zeros. */
static void gather(struct remote *memory, const uint64_t *addrs, size_t count, size_t size,
		   struct python_object *ret)
{
	uint8_t pieces[REMOTE_MAX_GATHERED * sizeof(*ret)];
	bool has_all =
		!memory->refuses_gathering && remote_gather(memory, addrs, count, size, pieces);
	memset(ret, 0, count * sizeof(*ret));
	for (size_t i = 0; i < count; i++)
		if (has_all)
			memcpy(&ret[i], pieces + i * size, size);
		else
			remote_read(memory, addrs[i], &ret[i], size);
}

static void put_item(struct buffer *out, enum python_item_kind kind, uint64_t number,
		     uint64_t value)
{
	const struct python_item item = {(uint8_t)kind, .number = (int32_t)number, .value = value};
	buffer_put_bytes(out, &item, sizeof(item));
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

struct batch {
	size_t count;
	uint64_t addrs[REMOTE_MAX_GATHERED], keys[REMOTE_MAX_GATHERED];
	struct python_object codes[REMOTE_MAX_GATHERED];
};

static void mix_in_texts(const struct python_reader *reader, struct batch *batch, uint8_t field)
{
	uint64_t addrs[REMOTE_MAX_GATHERED];
	struct python_object texts[REMOTE_MAX_GATHERED];
	for (size_t i = 0; i < batch->count; i++)
		addrs[i] = python_field(&batch->codes[i], field);
	gather(reader->memory, addrs, batch->count, PYTHON_TEXT_START_SIZE, texts);
	for (size_t i = 0; i < batch->count; i++)
		batch->keys[i] = python_mix(batch->keys[i], python_text_hash(&texts[i]));
}

static void fill_batch(const struct python_reader *reader, const struct raw_frame *frames,
		       const struct raw_frame *end, struct batch *batch)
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

static bool is_seen(const struct python_reader *reader, uint64_t key)
{
	return reader->seen[key % PYTHON_SEEN_SLOTS] == (uint32_t)(key >> 32) + reader->salt;
}

/* False if the code has gone, or is not that frame's. */
static bool describe(const struct python_reader *reader, const struct raw_frame *frame,
		     const struct python_object *code, uint64_t key, int64_t *position_ret,
		     struct buffer *out)
{
	const struct python_layout *layout = &reader->process->layout;
	uint64_t start = frame->copy ? word_at(reader, python_field(code, layout->copies) + 8 +
							       UINT64_C(8) * frame->copy)
				     : frame->code + layout->bytecode;
	int64_t position = layout->bytecode ? (int64_t)(frame->position - start) / 2
					    : (int32_t)frame->position;
	*position_ret = position;
	if (python_field(code, layout->type) != reader->process->code_type || position < -1 ||
	    (layout->bytecode && position >= (int64_t)python_field(code, layout->size)))
		return false;
	if (is_seen(reader, key))
		return true;
	put_item(out, PYTHON_CODE, python_field(code, layout->first_line), key);
	python_read_text(reader->memory, layout, python_field(code, layout->name), false, out);
	python_read_text(reader->memory, layout, python_field(code, layout->file), false, out);
	python_read_text(reader->memory, layout, python_field(code, layout->line_table), true, out);
	/* Its texts go with it, and it may have gone meanwhile. */
	struct python_object again = {0};
	if (!remote_read(reader->memory, frame->code, &again, layout->code_size) ||
	    python_code_key(reader->process, frame->code, &again) !=
		    python_code_key(reader->process, frame->code, code))
		return false;
	reader->seen[key % PYTHON_SEEN_SLOTS] = (uint32_t)(key >> 32) + reader->salt;
	return true;
}

/* One reading of a thread, which may take several snapshots. */
struct attempt {
	bool is_running;
	uint64_t top_ns;    /* from then on, each frame of a snapshot has been alive */
	uint64_t snapshot;  /* counts from 1 */
	struct map met_in;  /* by key: the snapshot that first led to new code */
	struct buffer *out; /* for descriptions */
};

/* False if some are unknown. */
static bool put_frames(const struct python_reader *reader, const struct raw_frames *frames,
		       struct attempt *attempt, struct buffer *chain)
{
	struct batch batch;
	size_t next = batch.count = 0;
	bool is_late = false, is_sound = true;
	array_for_each(frame, frames) {
		if (frame->code && next == batch.count) {
			fill_batch(reader, frame, frames->items + frames->count, &batch);
			is_late = attempt->is_running &&
				  host_time_ns(CLOCK_MONOTONIC) - attempt->top_ns > INSTANT_NS;
			next = 0;
		}
		if (frame->code) {
			uint64_t key = batch.keys[next];
			int64_t position;
			if (!is_seen(reader, key) && !map_get(&attempt->met_in, key).number)
				map_put_number(&attempt->met_in, key, attempt->snapshot);
			/* New code may have taken the place of what the snapshot saw. */
			bool is_known = describe(reader, frame, &batch.codes[next++], key, &position,
						 attempt->out) &&
					!(is_late && map_get(&attempt->met_in, key).number ==
							     attempt->snapshot);
			if (!is_known && !attempt->is_running)
				return false;
			put_item(chain, PYTHON_FRAME, (uint64_t)position,
				 is_known ? key : PYTHON_UNKNOWN_CODE);
			is_sound &= is_known;
		}
		if (frame->loop && !attempt->is_running)
			put_item(chain, PYTHON_LOOP, 0, frame->loop);
	}
	return is_sound;
}

/*
 * A running thread's top is a fair sample of its depth, but what lies there changes faster than it
 * can be read. So the top is kept, until a snapshot finds a frame alive there. Code that cannot be
 * named keeps its place, or its time would go to the caller.
 */
static void read_from_top(const struct python_reader *reader, struct top top,
			  struct attempt *attempt, struct buffer *ret)
{
	struct raw_frames frames = {0};
	bool is_done = false;
	for (int i = 0; i < MAX_SNAPSHOTS && !is_done; i++) {
		attempt->snapshot++;
		bool is_whole = take_snapshot(reader, top, attempt->is_running, &frames);
		if (attempt->is_running && (!is_whole || has_returned(reader, frames.items)))
			continue;
		ret->count = 0;
		bool is_sound = put_frames(reader, &frames, attempt, ret);
		if (is_whole && (is_sound || attempt->is_running))
			put_item(ret, PYTHON_END, 0, 0);
		is_done = is_sound || !attempt->is_running;
	}
	array_deinit(&frames);
}

enum python_reading python_read_chain(const struct python_reader *reader, uint64_t state,
				      uint32_t id, bool is_running, struct buffer *ret)
{
	struct attempt attempt = {.is_running = is_running, .out = ret};
	AUTO(buffer_deinit) struct buffer chain = {0};
	enum python_reading outcome = PYTHON_TORN;
	for (int i = 0; i < MAX_TOPS && outcome == PYTHON_TORN; i++) {
		struct python_object thread = {0};
		struct top top;
		attempt.top_ns = host_time_ns(CLOCK_MONOTONIC);
		if (!remote_read(reader->memory, state, &thread, PYTHON_THREAD_SIZE) ||
		    !(top = top_of(reader, &thread)).frame || id_of(reader, &thread) != id) {
			outcome = PYTHON_NOT_IN_CODE;
			break;
		}
		read_from_top(reader, top, &attempt, &chain);
		if (chain.count || !is_running)
			outcome = PYTHON_READ;
	}
	buffer_put_bytes(ret, chain.items, chain.count);
	map_deinit(&attempt.met_in);
	return outcome;
}
