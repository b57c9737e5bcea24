#include "record/runtime/python/remote_walk.h"

#include "record/bpf/kernel/python.h"
#include "record/os/host.h"
#include "record/os/remote.h"

enum {
	MAX_TOPS = 2,
	/* Of each top. A short function is found again when its caller's loop comes round. */
	LEAST_SNAPSHOTS = 6,
	MOST_SNAPSHOTS = 64,
	PATIENCE_NS = 80 * 1000,
	FRAME_IS_EXECUTING = 0,
	/* Where no code has been replaced lately, none is so soon after it ran. */
	SAFE_DELAY_NS = 1000 * 1000,
};

struct raw_frames {
	ARRAY_FIELDS(struct python_raw_frame);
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
		struct python_raw_frame raw = {
			python_field(&frame, layout->code) & ~UINT64_C(7),
			python_field(&frame, layout->position), 0,
			layout->copy_index ? (uint32_t)python_field(&frame, layout->copy_index)
					   : 0};
		if (is_running && layout->frame_state &&
		    (uint8_t)python_field(&frame, layout->frame_state) != FRAME_IS_EXECUTING)
			break;
		bool is_entry =
			!layout->is_entry || (uint8_t)python_field(&frame, layout->is_entry);
		if (has_shims && owner >= PYTHON_OWNED_BY_LOOP) {
			raw = (struct python_raw_frame){.loop = at.frame};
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
static bool has_returned(const struct python_reader *reader, const struct python_raw_frame *frame)
{
	/* 3.14 clears the code. */
	if (!frame->code && !frame->loop)
		return true;
	const struct python_layout *layout = &reader->process->layout;
	uint8_t opcode = frame->code && layout->bytecode
				 ? (uint8_t)remote_number(reader->memory, frame->position, 1)
				 : 0;
	return opcode &&
	       (opcode == layout->return_opcodes[0] || opcode == layout->return_opcodes[1]);
}

/* One reading of a thread, which may take several snapshots. */
struct attempt {
	bool is_running, has_unknown;
	uint64_t top_ns;    /* from then on, each frame of a snapshot has been alive */
	uint64_t snapshot;  /* counts from 1 */
	struct map met_in;  /* by key: the snapshot that first led to new code */
	struct buffer *out; /* for descriptions */
	/* Where the chain has code that is new, and so may have replaced what the snapshot saw. */
	ARRAY(size_t) doubts;
	uint64_t delay_ns; /* of the last of those */
};

/* False if some are unknown, or in doubt. */
static bool put_frames(const struct python_reader *reader, const struct raw_frames *frames,
		       struct attempt *attempt, struct buffer *chain)
{
	struct python_batch batch;
	size_t next = batch.count = attempt->doubts.count = 0;
	uint64_t delay_ns = 0;
	attempt->has_unknown = false;
	array_for_each(frame, frames) {
		if (frame->code && next == batch.count) {
			python_fill_batch(reader, frame, frames->items + frames->count, &batch);
			delay_ns = host_time_ns(CLOCK_MONOTONIC) - attempt->top_ns;
			next = 0;
		}
		if (frame->code) {
			uint64_t key = batch.keys[next];
			int64_t position;
			if (!python_is_seen(reader, key) && !map_get(&attempt->met_in, key).number)
				map_put_number(&attempt->met_in, key, attempt->snapshot);
			bool is_known = python_describe_code(reader, frame, &batch.codes[next++],
							     key, &position, attempt->out);
			if (!is_known && !attempt->is_running)
				return false;
			if (attempt->is_running &&
			    map_get(&attempt->met_in, key).number == attempt->snapshot) {
				array_push(&attempt->doubts, chain->count);
				attempt->delay_ns = delay_ns;
			}
			python_put_item(chain, PYTHON_FRAME, (uint64_t)position,
					is_known ? key : PYTHON_UNKNOWN_CODE);
			attempt->has_unknown |= !is_known;
		}
		if (frame->loop && !attempt->is_running)
			python_put_item(chain, PYTHON_LOOP, 0, frame->loop);
	}
	return !attempt->has_unknown && !attempt->doubts.count;
}

/* For when no second snapshot has found the same code running. */
static void settle_doubts(const struct python_reader *reader, const struct attempt *attempt,
			  struct buffer *chain)
{
	if (!python_has_turnover(reader->turnover) && attempt->delay_ns <= SAFE_DELAY_NS)
		return;
	const struct python_item unknown = {PYTHON_FRAME, .value = PYTHON_UNKNOWN_CODE};
	array_for_each(at, &attempt->doubts)
		memcpy(chain->items + *at, &unknown, sizeof(unknown));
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
	for (int i = 0; i < MOST_SNAPSHOTS && !is_done; i++) {
		if (i >= LEAST_SNAPSHOTS &&
		    (ret->count || host_time_ns(CLOCK_MONOTONIC) - attempt->top_ns > PATIENCE_NS))
			break;
		attempt->snapshot++;
		bool is_whole = take_snapshot(reader, top, attempt->is_running, &frames);
		if (attempt->is_running && (!is_whole || has_returned(reader, frames.items)))
			continue;
		ret->count = 0;
		bool is_sound = put_frames(reader, &frames, attempt, ret);
		if (is_whole && (is_sound || attempt->is_running))
			python_put_item(ret, PYTHON_END, 0, 0);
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
		/* A module's code goes when its import ends, which is only one more tear. */
		bool is_torn = attempt.has_unknown && !python_has_turnover(reader->turnover) &&
			       i + 1 < MAX_TOPS;
		if (!is_running || (chain.count && !is_torn))
			outcome = PYTHON_READ;
		else
			chain.count = attempt.doubts.count = 0;
	}
	settle_doubts(reader, &attempt, &chain);
	reader->turnover->level -= is_running && reader->turnover->level;
	buffer_put_bytes(ret, chain.items, chain.count);
	array_deinit(&attempt.doubts);
	map_deinit(&attempt.met_in);
	return outcome;
}
