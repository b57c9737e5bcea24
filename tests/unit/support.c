#include "tests/unit/support.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

#include "format/base/file.h"

void assert_no_error(struct error *error)
{
	if (error)
		fail_msg("%s", error->message);
}

uint64_t random_next(uint64_t *state)
{
	uint64_t mixed = *state += 0x9e3779b97f4a7c15U;
	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9U;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebU;
	return mixed ^ mixed >> 31;
}

uint64_t random_below(uint64_t *state, uint64_t limit)
{
	return random_next(state) % limit;
}

struct scratch scratch_create(const void *bytes, size_t size)
{
	struct scratch scratch = {.fd = memfd_create("scratch", MFD_CLOEXEC)};
	assert_true(scratch.fd >= 0 && file_write_all(scratch.fd, bytes, size));
	snprintf(scratch.path, sizeof(scratch.path), "/proc/self/fd/%d", scratch.fd);
	return scratch;
}

void scratch_destroy(struct scratch *scratch)
{
	close(scratch->fd);
}

void transcript_add(struct transcript *transcript, const struct opa_sample *sample,
		    enum opa_unwind_status unwind_status, struct opa_frame *const *stack,
		    size_t depth)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	const struct opa_task *task = sample->task;
	fprintf(out,
		"t=%" PRIu64 " w=%" PRIu64 " e=%u cpu=%d %" PRIu64 "/%" PRIu64
		" %s/%s app=%s end=%d",
		sample->time_ns, sample->weight, sample->event, sample->cpu, task->pid, task->tid,
		task->process_name, task->thread_name, task->application->path, unwind_status);
	for (size_t i = 0; i < depth; i++) {
		const struct opa_function *function = stack[i]->function;
		fprintf(out, " %s+%" PRIx64 "<%s %" PRIx64 " %" PRIx64 ">", function->image->path,
			stack[i]->offset, function->name, function->start, function->size);
	}
	fclose(out);
	array_push(&transcript->lines, arena_take(&transcript->arena, text));
}

void transcript_read(struct transcript *transcript, const char *path)
{
	struct opa_reader *reader = NULL;
	struct error *error = opa_reader_create(path, &reader);
	transcript->was_refused = error;
	error_destroy(error);
	if (transcript->was_refused)
		return;
	ARRAY(struct opa_frame *) stack = {0};
	for (struct opa_read_sample read; opa_reader_next(reader, &read);) {
		const struct opa_segment *segment = read.segment;
		stack.count = 0;
		struct opa_frame *leaf = segment->frames.items[read.leaf];
		const struct opa_frame *renamed =
			opa_frame_may_be_renamed(leaf)
				? opa_reader_rename(reader, leaf, &read.sample)
				: NULL;
		array_push(&stack, renamed ? (struct opa_frame *)renamed : leaf);
		uint32_t node = read.callers;
		for (; node >= OPA_UNWIND_COUNT; node = segment->nodes.items[node].parent)
			array_push(&stack, segment->frames.items[segment->nodes.items[node].frame]);
		transcript_add(transcript, &read.sample, node, stack.items, stack.count);
	}
	array_deinit(&stack);
	array_for_each(recording, &opa_reader_summary(reader)->recordings)
		for (size_t i = 0; i < OPA_LOSS_COUNT; i++)
			transcript->losses[i] += (*recording)->losses[i];
	transcript->segments = opa_reader_summary(reader)->segments;
	error = opa_reader_check(reader);
	transcript->is_whole = !error;
	error_destroy(error);
	opa_reader_destroy(reader);
}

void transcript_deinit(struct transcript *transcript)
{
	array_deinit(&transcript->lines);
	arena_deinit(&transcript->arena);
}

static const struct opa_event two_events[] = {
	{.name = "cpu-clock", .period = 1000000, .frequency_hz = 1000},
	{.name = "page-faults", .period = 1},
};

const struct opa_recording two_event_recording = {
	.tick_ns = 1, .events = two_events, .event_count = 2};

enum {
	IMAGES = 4,
	TASKS = 6,
	FUNCTIONS = 300,
	FRAMES = 900,
	DEPTH = 40
};

struct world {
	struct opa_image images[IMAGES];
	struct opa_task tasks[TASKS];
	struct opa_function functions[FUNCTIONS];
	struct opa_frame frames[FRAMES];
	struct arena arena;
};

/* Of any magnitude, so that every length of varint occurs. */
static uint64_t random_number(uint64_t *state)
{
	uint64_t shift = random_below(state, 64);
	return random_next(state) >> shift;
}

static const char *random_text(struct world *world, uint64_t *state)
{
	size_t length = random_below(state, 12);
	char *text = arena_zeroed(&world->arena, length + 1);
	for (size_t i = 0; i < length; i++)
		text[i] = (char)(1 + random_below(state, 255));
	return text;
}

static void invent(struct world *world, uint64_t *state)
{
	for (size_t i = 0; i < IMAGES; i++)
		world->images[i].path = random_text(world, state);
	for (struct opa_task *task = world->tasks; task < world->tasks + TASKS; task++) {
		task->pid = random_number(state);
		task->tid = random_number(state);
		task->process_name = random_text(world, state);
		task->thread_name = random_text(world, state);
		task->application = &world->images[random_below(state, IMAGES)];
	}
	for (struct opa_function *function = world->functions;
	     function < world->functions + FUNCTIONS; function++) {
		function->image = &world->images[random_below(state, IMAGES)];
		function->name = random_text(world, state);
		function->start = random_number(state);
		function->size = random_number(state);
	}
	for (size_t i = 0; i < FRAMES; i++) {
		/* A few functions get many frames, to outgrow the bits that a step has for them. */
		struct opa_function *function =
			&world->functions[random_below(state, i % 3 ? FUNCTIONS : 3)];
		world->frames[i].function = function;
		world->frames[i].offset =
			function->start + (function->size ? random_below(state, function->size)
							  : random_number(state));
	}
}

void write_random_recording(int fd, uint64_t seed, size_t samples, struct transcript *written)
{
	uint64_t state = seed;
	AUTO_FREE struct world *world = mem_zeroed(1, sizeof(*world));
	invent(world, &state);
	struct opa_writer *writer;
	assert_no_error(opa_writer_create(fd, "scratch", &two_event_recording, &writer));
	/* Filled from the end, so that a stack can keep the outer part of the one before. */
	struct opa_frame *stack[DEPTH];
	size_t depth = 0;
	for (size_t i = 0; i < samples; i++) {
		depth = random_below(&state, depth + 1);
		do
			stack[DEPTH - ++depth] =
				&world->frames[random_below(&state, i % 2 ? FRAMES : 8)];
		while (depth < DEPTH - 1 && random_below(&state, 4));
		struct opa_sample sample = {.time_ns = 1000000 * i + random_below(&state, 3000000)};
		sample.weight = random_number(&state);
		sample.task = &world->tasks[random_below(&state, TASKS)];
		sample.event = (uint32_t)random_below(&state, 2);
		sample.cpu = (int32_t)random_below(&state, 200) - 1;
		enum opa_unwind_status unwind_status =
			i % 5 ? OPA_UNWIND_WHOLE
			      : (enum opa_unwind_status)random_below(&state, OPA_UNWIND_COUNT);
		opa_writer_add_sample(writer, &sample, unwind_status, stack + DEPTH - depth, depth);
		transcript_add(written, &sample, unwind_status, stack + DEPTH - depth, depth);
		depth -= depth == DEPTH;
		if (!random_below(&state, samples / 8 + 1)) {
			opa_writer_add_loss(writer, i % OPA_LOSS_COUNT, 0, sample.time_ns, i + 1);
			written->losses[i % OPA_LOSS_COUNT] += i + 1;
			assert_no_error(opa_writer_flush(writer));
		}
		if (i % (samples / 3 + 1) == samples / 3)
			opa_writer_end_segment(writer);
	}
	assert_no_error(opa_writer_finish(writer, 1, false));
	opa_writer_destroy(writer);
	arena_deinit(&world->arena);
}
