#include "tools/opexport/jsonl.h"

#include <inttypes.h>
#include <stdio.h>

#include "format/archive/types.h"
#include "tools/query/analysis/view.h"
#include "tools/query/load/replay.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/stack_frames.h"
#include "tools/query/output/json.h"
#include "tools/query/output/sharing.h"

enum {
	NS_PER_SECOND = 1000000000,
	WRITE_SIZE = 64 << 10
};

/* A part of a row that is made once. */
struct fragment {
	const void *text;
	size_t size;
};

struct row_writer {
	const struct export_job *job;
	ARRAY(struct fragment) names; /* by symbol */
	struct shown_frames frames;
	struct json rows, scratch;
	struct arena arena;
	struct error *error;
	bool has_failed;
};

static void row_writer_deinit(struct row_writer *writer)
{
	array_deinit(&writer->names);
	array_deinit(&writer->frames);
	json_deinit(&writer->rows);
	json_deinit(&writer->scratch);
	arena_deinit(&writer->arena);
}

/* Takes what is in the scratch. */
static struct fragment keep_fragment(struct json *scratch, struct arena *arena)
{
	struct fragment kept = {arena_copy(arena, scratch->text.items, scratch->text.count),
				scratch->text.count};
	scratch->text.count = 0;
	scratch->needs_comma = false;
	return kept;
}

static void put_task(struct row_writer *writer, const struct replayed_sample *sample)
{
	struct fragment *fields = task_memo_get(sample->memo, sizeof(*fields));
	if (!fields->text) {
		const struct opa_task *task = sample->stored->task;
		struct json *json = &writer->scratch;
		json_text(json, "host", sample->recording->host);
		json_text(json, "process", task->process_name);
		json_number(json, "pid", task->pid);
		json_text(json, "thread", task->thread_name);
		json_number(json, "tid", task->tid);
		if (task->state)
			json_text(json, "state", opa_state_name(task->state));
		*fields = keep_fragment(json, sample->memo.arena);
	}
	json_insert(&writer->rows, fields->text, fields->size);
}

static void put_name(struct row_writer *writer, struct symbol *symbol)
{
	struct fragment *name = array_slot(&writer->names, symbol->number);
	if (!name->text) {
		json_printable(&writer->scratch, NULL, export_frame_name(writer->job, symbol));
		*name = keep_fragment(&writer->scratch, &writer->arena);
	}
	json_insert(&writer->rows, name->text, name->size);
}

static void write_pending(struct row_writer *writer)
{
	if (writer->has_failed) {
		writer->rows.text.count = 0;
	} else if (!json_flush(&writer->rows, writer->job->out)) {
		writer->error = error_from_errno("cannot write %s", writer->job->out_name);
		writer->has_failed = true;
	}
}

static void put_stack(struct row_writer *writer, uint32_t node)
{
	const struct view *view = writer->job->view;
	json_open(&writer->rows, "stack", '[');
	if (opa_stack_is_truncated(view->profile->nodes.items[node].unwind_status))
		json_printable(&writer->rows, NULL, TRUNCATED_NAME);
	stack_frames_list(&writer->frames, view->profile, node, view->attribution);
	for (size_t i = writer->frames.count; i-- > 0;) {
		if (writer->rows.text.count >= WRITE_SIZE)
			write_pending(writer);
		put_name(writer, shown_frame_of(writer->frames.items[i])->symbol);
	}
	json_close(&writer->rows, ']');
}

static void put_row(void *context, const struct replayed_sample *sample)
{
	struct row_writer *writer = context;
	struct json *json = &writer->rows;
	const struct opa_sample *stored = sample->stored;
	json_open(json, NULL, '{');
	/* Nanoseconds since 1970 do not fit a double, which is all that many readers have. */
	uint64_t unix_ns = sample->recording->start_unix_ns + stored->time_ns;
	json_number(json, "time", unix_ns / NS_PER_SECOND);
	json_number(json, "nanoseconds", unix_ns % NS_PER_SECOND);
	put_task(writer, sample);
	if (stored->cpu == OPA_UNKNOWN_CPU)
		json_literal(json, "cpu", "-1");
	else
		json_number(json, "cpu", (uint64_t)stored->cpu);
	json_printable(json, "event", sample->event->full_name);
	json_number(json, "weight", stored->weight);
	put_stack(writer, sample->node);
	json_close(json, '}');
	json_end_line(json);
}

struct error *jsonl_write(const struct export_job *job)
{
	AUTO(row_writer_deinit) struct row_writer writer = {.job = job};
	const struct replay replay = {.on_sample = put_row,
				      .listener.context = &writer,
				      .is_cancelled = &writer.has_failed};
	struct error *error = sharing_replay(job->loader, job->view, &replay);
	write_pending(&writer);
	if (!writer.error)
		return error;
	error_destroy(error);
	return writer.error;
}
