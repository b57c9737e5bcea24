#include "record/runtime/python/snapshot.h"

#include <sys/param.h>

#include "format/base/buffer.h"
#include "record/bpf/kernel/python.h"
#include "record/os/remote.h"

enum {
	FRAME_IS_EXECUTING = 0,
	REPEATS = 4,
	MOST_RUNS = REMOTE_MAX_GATHERED / 2 - 2 * (REPEATS - 1),
	MOST_SERIES = 4,
};

static uint8_t owner_of(const struct python_layout *layout, const struct python_object *frame)
{
	return layout->owner ? (uint8_t)python_field(frame, layout->owner) : 0;
}

static struct python_raw_frame parse(const struct python_layout *layout, uint64_t addr,
				     const struct python_object *frame)
{
	if (layout->minor > PYTHON_LAST_WITHOUT_SHIMS &&
	    owner_of(layout, frame) >= PYTHON_OWNED_BY_LOOP)
		return (struct python_raw_frame){.addr = addr, .loop = addr};
	return (struct python_raw_frame){
		.addr = addr,
		.code = python_field(frame, layout->code) & ~UINT64_C(7),
		.position = python_field(frame, layout->position),
		.copy = layout->copy_index ? (uint32_t)python_field(frame, layout->copy_index) : 0};
}

/* Up to 3.11 the loops are a list of their own. A running thread needs none of them. */
static void find_loop(const struct python_reader *reader, const struct python_object *frame,
		      bool is_running, uint64_t *c_frame, struct python_raw_frame *raw)
{
	const struct python_layout *layout = &reader->process->layout;
	if (layout->minor > PYTHON_LAST_WITHOUT_SHIMS ||
	    (layout->is_entry && !(uint8_t)python_field(frame, layout->is_entry)))
		return;
	uint64_t outer = is_running ? *c_frame
				    : remote_number(reader->memory, *c_frame + layout->c_caller, 8);
	/* A generator that passes an exception on keeps the mark of its last run. */
	if (!is_running && layout->is_entry &&
	    remote_number(reader->memory, outer + layout->c_current, 8) !=
		    python_field(frame, layout->caller))
		return;
	raw->loop = *c_frame;
	*c_frame = outer;
}

static enum python_extent follow(const struct python_reader *reader, struct python_top at,
				 bool is_running, struct python_snapshot *ret)
{
	const struct python_layout *layout = &reader->process->layout;
	bool may_end = false, is_generator = false;
	uint64_t landmark = 0;
	for (struct python_object frame = {0};
	     at.frame && remote_read(reader->memory, at.frame, &frame, layout->frame_size);
	     at.frame = python_field(&frame, layout->caller)) {
		if (is_running && layout->frame_state &&
		    (uint8_t)python_field(&frame, layout->frame_state) != FRAME_IS_EXECUTING)
			break;
		/* Frames of different moments can make a ring. */
		if (at.frame == landmark)
			break;
		if (!(ret->count & (ret->count - 1)))
			landmark = at.frame;
		if (ret->count == PYTHON_MAX_FRAMES)
			return PYTHON_CUT;
		struct python_raw_frame raw = parse(layout, at.frame, &frame);
		if (!ret->count || !python_is_passing_on(layout, &frame))
			find_loop(reader, &frame, is_running, &at.c_frame, &raw);
		/* A generator that has just yielded has no caller either. */
		if (raw.code)
			is_generator = owner_of(layout, &frame) == PYTHON_OWNED_BY_GENERATOR;
		may_end = raw.loop && !(is_running && is_generator);
		array_push(ret, raw);
	}
	return !at.frame && may_end ? PYTHON_WHOLE : is_running ? PYTHON_MIXED : PYTHON_CUT;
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

/* Neighbours in the chain that share a page. Only the innermost runs are kept. */
struct runs {
	size_t count;
	struct remote_piece pieces[MOST_RUNS];
	size_t ends[MOST_RUNS]; /* among the frames */
};

static void find_runs(const struct python_snapshot *frames, size_t frame_size, struct runs *ret)
{
	ret->count = 0;
	for (size_t i = 0; i < frames->count; i++) {
		uint64_t addr = frames->items[i].addr;
		if (!i || addr / REMOTE_PAGE_SIZE != frames->items[i - 1].addr / REMOTE_PAGE_SIZE) {
			if (ret->count == MOST_RUNS)
				return;
			ret->pieces[ret->count++] = (struct remote_piece){addr, frame_size};
		}
		struct remote_piece *piece = &ret->pieces[ret->count - 1];
		uint64_t end = MAX(piece->addr + piece->size, addr + frame_size);
		piece->addr = MIN(piece->addr, addr);
		piece->size = (size_t)(end - piece->addr);
		ret->ends[ret->count - 1] = i + 1;
	}
}

static bool has_tail(const struct runs *runs, const struct python_snapshot *frames)
{
	return runs->ends[runs->count - 1] < frames->count;
}

/* Several copies of each run but the innermost: some from before its copy, and as many after. */
struct series {
	size_t count;
	size_t runs[REMOTE_MAX_GATHERED], offsets[REMOTE_MAX_GATHERED];
	struct buffer bytes;
};

/*
 * The first caller may come and go between two copies, so it gets more. Those further out last at
 * least as long as it does. A shim may lie before it.
 */
static void read_series(struct remote *memory, const struct runs *runs, size_t first_caller,
			struct series *ret)
{
	size_t outwards[REMOTE_MAX_GATHERED / 2] = {0}, half = 1;
	for (size_t i = 0; i < REPEATS * first_caller; i++)
		outwards[half++] = 1 + i % first_caller;
	for (size_t run = first_caller + 1; run < runs->count; run++)
		outwards[half++] = run;
	struct remote_piece pieces[REMOTE_MAX_GATHERED] = {0};
	size_t size = 0;
	for (ret->count = 0; ret->count < 2 * half - 1; ret->count++) {
		size_t i = ret->count, run = outwards[i < half ? half - 1 - i : i + 1 - half];
		ret->runs[i] = run;
		ret->offsets[i] = size;
		pieces[i] = runs->pieces[run];
		size += pieces[i].size;
	}
	array_reserve(&ret->bytes, size);
	remote_read_pieces(memory, pieces, ret->count, ret->bytes.items);
}

/* Whether all copies have the same code there, and the same caller. It takes the nearest. */
static bool stays(const struct python_layout *layout, const struct runs *runs,
		  const struct series *series, struct python_snapshot *frames, size_t index)
{
	size_t run = 0;
	while (run < runs->count && index >= runs->ends[run])
		run++;
	struct python_raw_frame *frame = &frames->items[index];
	uint64_t caller = index + 1 < frames->count ? frame[1].addr : 0;
	/* What lies beyond the last run is from the first reading, which must then still hold. */
	bool may_differ = !has_tail(runs, frames);
	for (size_t i = 0; i < series->count; i++) {
		if (series->runs[i] != run)
			continue;
		struct python_object object = {0};
		memcpy(&object,
		       series->bytes.items + series->offsets[i] +
			       (frame->addr - runs->pieces[run].addr),
		       layout->frame_size);
		const struct python_raw_frame now = parse(layout, frame->addr, &object);
		if (!now.code != !frame->code || (!may_differ && now.code != frame->code) ||
		    (caller && python_field(&object, layout->caller) != caller))
			return false;
		if (i <= series->count / 2)
			*frame = now;
		may_differ = false;
	}
	return true;
}

/* One unknown frame takes the place of all from that index to the outer ones that are proven. */
static void hide_unsteady(const struct python_reader *reader, const struct runs *runs,
			  const struct series *series, struct python_snapshot *frames, size_t from)
{
	size_t to = frames->count;
	while (to > from + 1 && stays(&reader->process->layout, runs, series, frames, to - 1))
		to--;
	while (to < frames->count && has_returned(reader, &frames->items[to]))
		to++;
	frames->items[from] = (struct python_raw_frame){.is_unknown = true};
	memmove(frames->items + from + 1, frames->items + to,
		(frames->count - to) * sizeof(*frames->items));
	frames->count -= to - from - 1;
}

/* 0 if all code is in the innermost run. */
static size_t first_caller_run(const struct runs *runs, const struct python_snapshot *frames)
{
	size_t i = runs->ends[0];
	while (i < frames->count && !frames->items[i].code)
		i++;
	return i == frames->count ? 0 : i < runs->ends[1] ? 1 : 2;
}

/*
 * Generators lie apart from their callers, and a page takes longer to read than a call to run. A
 * caller that does not stay is not tried again: sooner or later another would seem to.
 */
static bool settle(const struct python_reader *reader, struct python_snapshot *frames)
{
	const struct python_layout *layout = &reader->process->layout;
	struct runs runs = {0};
	find_runs(frames, layout->frame_size, &runs);
	size_t first_caller = first_caller_run(&runs, frames), steady = 0;
	/* In 3.10 a frame stays with its code, and says whether it runs. */
	if (!first_caller || layout->frame_state)
		return !has_returned(reader, frames->items);
	struct series series = {0};
	bool is_alive = false;
	for (int i = 0; i < MOST_SERIES && !is_alive; i++) {
		read_series(reader->memory, &runs, first_caller, &series);
		for (steady = 0;
		     steady < frames->count && stays(layout, &runs, &series, frames, steady);)
			steady++;
		is_alive = steady >= (has_tail(&runs, frames) ? frames->count : runs.ends[0]) &&
			   !has_returned(reader, frames->items);
	}
	if (is_alive && steady < frames->count)
		hide_unsteady(reader, &runs, &series, frames, steady);
	buffer_deinit(&series.bytes);
	return is_alive;
}

enum python_extent python_take_snapshot(const struct python_reader *reader, struct python_top top,
					bool is_running, struct python_snapshot *ret)
{
	struct remote_burst burst;
	remote_begin_burst(reader->memory, &burst);
	ret->count = 0;
	enum python_extent extent = follow(reader, top, is_running, ret);
	remote_end_burst(reader->memory);
	return is_running && extent != PYTHON_MIXED && !settle(reader, ret) ? PYTHON_MIXED : extent;
}
