#include "tools/opexport/jsonl.h"

#include <inttypes.h>

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/text.h"
#include "tools/query/classes.h"
#include "tools/query/filters.h"
#include "tools/query/layout.h"
#include "tools/query/names.h"
#include "tools/query/profile.h"
#include "tools/query/replay.h"
#include "tools/query/sharing.h"

enum {
	NS_PER_SECOND = 1000000000,
	WRITE_SIZE = 64 << 10
};

/* A fragment of a row, which is made once. */
struct fragment {
	char *text;
	size_t size;
};

struct fragment_list {
	ARRAY_FIELDS(struct fragment);
};

struct row_writer {
	const struct export_job *job;
	struct fragment_list symbols, events;
	struct fragment_list tasks; /* of this segment */
	uint64_t segment;
	struct id_list path;
	struct buffer rows;
	struct error *error;
	bool has_failed;
};

static void fragment_list_deinit(struct fragment_list *fragments)
{
	array_for_each(fragment, fragments)
		free(fragment->text);
	array_deinit(fragments);
}

static void row_writer_deinit(struct row_writer *writer)
{
	fragment_list_deinit(&writer->symbols);
	fragment_list_deinit(&writer->events);
	fragment_list_deinit(&writer->tasks);
	array_deinit(&writer->path);
	array_deinit(&writer->rows);
}

static FILE *fragment_open(struct fragment *fragment)
{
	return mem_check(open_memstream(&fragment->text, &fragment->size));
}

static void fragment_close(struct fragment *fragment, FILE *stream)
{
	fclose(stream);
	mem_check(fragment->text);
}

static void fragment_quote(struct fragment *fragment, const char *printable)
{
	FILE *stream = fragment_open(fragment);
	layout_json_string(stream, printable);
	fragment_close(fragment, stream);
}

static void print_text_field(FILE *stream, const char *name, const char *stored)
{
	AUTO_FREE char *printable = text_printable(stored);
	fprintf(stream, ",\"%s\":", name);
	layout_json_string(stream, printable);
}

static struct fragment task_fields(struct row_writer *writer, const struct replayed_sample *sample)
{
	if (sample->segment != writer->segment)
		fragment_list_deinit(&writer->tasks);
	writer->segment = sample->segment;
	const struct opa_task *task = sample->stored->task;
	struct fragment *fragment = array_slot(&writer->tasks, task->slot.number);
	if (!fragment->text) {
		FILE *stream = fragment_open(fragment);
		print_text_field(stream, "host", sample->recording->host);
		print_text_field(stream, "process", task->process_name);
		fprintf(stream, ",\"pid\":%" PRIu64, task->pid);
		print_text_field(stream, "thread", task->thread_name);
		fprintf(stream, ",\"tid\":%" PRIu64, task->tid);
		fragment_close(fragment, stream);
	}
	return *fragment;
}

static struct fragment event_name(struct row_writer *writer, const struct event *event)
{
	struct fragment *fragment = array_slot(&writer->events, event->number);
	if (!fragment->text)
		fragment_quote(fragment, event_name_with_mask(writer->job->profile, event));
	return *fragment;
}

static struct fragment frame_name(struct row_writer *writer, struct symbol *symbol)
{
	struct fragment *fragment = array_slot(&writer->symbols, symbol->number);
	if (!fragment->text)
		fragment_quote(fragment, export_frame_name(writer->job, symbol));
	return *fragment;
}

static void put_fragment(struct row_writer *writer, struct fragment fragment)
{
	buffer_put_bytes(&writer->rows, fragment.text, fragment.size);
}

PRINTF_LIKE(2, 3) static void put_short(struct row_writer *writer, const char *format, ...)
{
	char text[80];
	va_list arguments;
	va_start(arguments, format);
	int length = vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	buffer_put_bytes(&writer->rows, text, (size_t)length);
}

static void write_pending(struct row_writer *writer)
{
	struct buffer *rows = &writer->rows;
	if (!writer->has_failed && rows->count &&
	    fwrite(rows->items, 1, rows->count, writer->job->out) != rows->count) {
		writer->error = error_from_errno("cannot write %s", writer->job->out_name);
		writer->has_failed = true;
	}
	rows->count = 0;
}

static void put_stack(struct row_writer *writer, uint32_t node)
{
	const struct stack_node *nodes = writer->job->profile->nodes.items;
	bool is_first = !opa_stack_is_truncated(nodes[node].unwind_status);
	if (!is_first)
		put_short(writer, "\"" TRUNCATED_NAME "\"");
	for (; node >= OPA_UNWIND_COUNT; node = nodes[node].parent)
		array_push(&writer->path, node);
	while (writer->path.count) {
		const struct location *location =
			nodes[writer->path.items[--writer->path.count]].location;
		size_t innermost = location_innermost(location, writer->job->charging);
		for (size_t i = location->frame_count; i-- > innermost; is_first = false) {
			if (writer->rows.count >= WRITE_SIZE)
				write_pending(writer);
			if (!is_first)
				buffer_put_u8(&writer->rows, ',');
			put_fragment(writer, frame_name(writer, location->frames[i].symbol));
		}
	}
}

static void put_row(void *context, const struct replayed_sample *sample)
{
	struct row_writer *writer = context;
	const struct opa_sample *stored = sample->stored;
	/* Nanoseconds since 1970 do not fit a double, which is all that many readers have. */
	uint64_t unix_ns = sample->recording->start_unix_ns + stored->time_ns;
	put_short(writer, "{\"time\":%" PRIu64 ",\"nanoseconds\":%" PRIu64, unix_ns / NS_PER_SECOND,
		  unix_ns % NS_PER_SECOND);
	put_fragment(writer, task_fields(writer, sample));
	put_short(writer, ",\"cpu\":%" PRId32 ",\"event\":", stored->cpu);
	put_fragment(writer, event_name(writer, sample->event));
	put_short(writer, ",\"weight\":%" PRIu64 ",\"stack\":[", stored->weight);
	put_stack(writer, sample->node);
	buffer_put_bytes(&writer->rows, "]}\n", 3);
}

struct error *jsonl_write(const struct export_job *job)
{
	AUTO(row_writer_deinit) struct row_writer writer = {.job = job};
	struct error *error =
		sharing_replay(job->profile, &(struct replay){.on_sample = put_row,
							      .listener.context = &writer,
							      .is_cancelled = &writer.has_failed});
	write_pending(&writer);
	if (!writer.error)
		return error;
	error_destroy(error);
	return writer.error;
}
