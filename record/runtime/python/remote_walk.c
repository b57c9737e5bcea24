#include "record/runtime/python/remote_walk.h"

#include "record/bpf/kernel/python.h"
#include "record/os/host.h"
#include "record/os/remote.h"
#include "record/runtime/python/snapshot.h"

enum {
	MAX_TOPS = 2,
	/* Of each top. A short function is found again when its caller's loop comes round. */
	LEAST_SNAPSHOTS = 6,
	MOST_SNAPSHOTS = 64,
	PATIENCE_NS = 80 * 1000,
	MOST_STATES = 1024,
	/* Where no code has been replaced lately, none is so soon after it ran. */
	SAFE_DELAY_NS = 1000 * 1000,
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

static struct python_top top_of(const struct python_reader *reader,
				const struct python_object *state)
{
	const struct python_layout *layout = &reader->process->layout;
	uint64_t c_frame = python_field(state, layout->c_frame);
	return (struct python_top){layout->thread_frame
					   ? python_field(state, layout->thread_frame)
					   : word_at(reader, c_frame + layout->c_current),
				   c_frame};
}

/* A place among the thread states of all interpreters. */
struct state_cursor {
	uint64_t interpreter, addr, next;
	size_t steps_left;
};

static struct state_cursor first_state(const struct python_reader *reader, size_t steps)
{
	const struct python_process *process = reader->process;
	return (struct state_cursor){
		.interpreter =
			word_at(reader, process->runtime + process->layout.first_interpreter),
		.steps_left = steps};
}

static bool next_state(const struct python_reader *reader, struct state_cursor *at,
		       struct python_object *ret)
{
	const struct python_layout *layout = &reader->process->layout;
	while ((at->interpreter || at->next) && at->steps_left) {
		at->steps_left--;
		at->addr = at->next;
		if (at->addr && remote_read(reader->memory, at->addr, ret, PYTHON_THREAD_SIZE)) {
			at->next = python_field(ret, layout->next_thread);
			return true;
		}
		at->next = word_at(reader, at->interpreter + layout->first_thread);
		at->interpreter = word_at(reader, at->interpreter + layout->next_interpreter);
	}
	return false;
}

void python_list_threads(const struct python_reader *reader, struct map *ret)
{
	struct state_cursor states = first_state(reader, (size_t)8 * PYTHON_MAX_THREADS);
	for (struct python_object state = {0}; next_state(reader, &states, &state);)
		if (top_of(reader, &state).frame && !map_get(ret, id_of(reader, &state)).number)
			map_put_number(ret, id_of(reader, &state), states.addr);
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
static bool put_frames(const struct python_reader *reader, const struct python_snapshot *frames,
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
		if (frame->is_unknown)
			python_put_item(chain, PYTHON_FRAME, 0, PYTHON_UNKNOWN_CODE);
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
static void read_from_top(const struct python_reader *reader, struct python_top top,
			  struct attempt *attempt, struct buffer *ret)
{
	struct python_snapshot frames = {0};
	bool is_done = false;
	for (int i = 0; i < MOST_SNAPSHOTS && !is_done; i++) {
		if (i >= LEAST_SNAPSHOTS &&
		    (ret->count || host_time_ns(CLOCK_MONOTONIC) - attempt->top_ns > PATIENCE_NS))
			break;
		attempt->snapshot++;
		enum python_extent extent =
			python_take_snapshot(reader, top, attempt->is_running, &frames);
		if (extent == PYTHON_MIXED)
			continue;
		ret->count = 0;
		bool is_sound = put_frames(reader, &frames, attempt, ret);
		if (extent == PYTHON_WHOLE && (is_sound || attempt->is_running))
			python_put_item(ret, PYTHON_END, 0, 0);
		is_done = is_sound || !attempt->is_running;
	}
	array_deinit(&frames);
}

static enum python_reading read_state(const struct python_reader *reader, uint64_t state,
				      uint32_t id, bool is_running, struct buffer *ret)
{
	struct attempt attempt = {.is_running = is_running, .out = ret};
	AUTO(buffer_deinit) struct buffer chain = {0};
	enum python_reading outcome = PYTHON_TORN;
	for (int i = 0; i < MAX_TOPS && outcome == PYTHON_TORN; i++) {
		struct python_object thread = {0};
		struct python_top top;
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

static bool ends_whole(const struct buffer *chain)
{
	return chain->items[chain->count - sizeof(struct python_item)] == PYTHON_END;
}

/* A thread has a state in each interpreter that it runs in, and the newest is listed first. */
static enum python_reading read_all_states(const struct python_reader *reader, uint32_t id,
					   bool is_running, struct buffer *ret)
{
	enum python_reading outcome = PYTHON_NOT_IN_CODE;
	struct state_cursor states = first_state(reader, MOST_STATES);
	for (struct python_object state = {0}; next_state(reader, &states, &state);) {
		if (id_of(reader, &state) != id)
			continue;
		size_t start = ret->count;
		enum python_reading own = read_state(reader, states.addr, id, is_running, ret);
		if (own == PYTHON_TORN ||
		    (own == PYTHON_READ && (ret->count == start || !ends_whole(ret))))
			return own;
		if (own == PYTHON_READ)
			outcome = own;
	}
	return outcome;
}

enum python_reading python_read_chain(const struct python_reader *reader, uint64_t state,
				      uint32_t id, bool is_running, struct buffer *ret)
{
	uint64_t newest = first_state(reader, 0).interpreter;
	return word_at(reader, newest + reader->process->layout.next_interpreter)
		       ? read_all_states(reader, id, is_running, ret)
		       : read_state(reader, state, id, is_running, ret);
}
