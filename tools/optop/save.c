#include "tools/optop/save.h"

#include "format/archive/chunk.h"
#include "format/archive/columns.h"
#include "format/archive/output.h"
#include "format/archive/reader.h"
#include "format/archive/records.h"
#include "format/archive/segment.h"
#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/file.h"
#include "tools/query/spec/archive_directory.h"

static struct error *write_out(const struct output *output, struct buffer *bytes)
{
	bool is_written = file_write_all(output->fd, bytes->items, bytes->count);
	bytes->count = 0;
	return is_written ? NULL : error_from_errno("cannot write %s", output->path);
}

/* The clock ends it where it had been written to. */
static struct error *put_end(const char *part, uint64_t size, struct chunk last,
			     struct buffer *bytes)
{
	struct opa_reader *reader;
	TRY(opa_reader_create(part, &reader));
	opa_reader_stop_at(reader, size);
	struct opa_outcome outcome = {.stop = OPA_STOP_CLOCK};
	for (struct opa_read_sample read; opa_reader_next(reader, &read); outcome.samples++) {
		const struct opa_sample *sample = &read.sample;
		bool is_elapsed = read.segment->recording->events[sample->event].is_elapsed;
		uint64_t end_ns = sample->time_ns + (is_elapsed ? sample->weight : 0);
		outcome.duration_ns = end_ns > outcome.duration_ns ? end_ns : outcome.duration_ns;
	}
	opa_reader_destroy(reader);
	AUTO(column_encoder_deinit) struct column_encoder encoder = {0};
	AUTO(buffer_deinit) struct buffer payload = {0};
	record_put_outcome(&encoder.columns[COLUMN_RECORDS], &outcome);
	column_encoder_flush(&encoder, &payload);
	chunk_put(bytes, &(struct chunk){CHUNK_END, 0, last.recording_id, last.sequence + 1,
					 payload.items, payload.count, 0});
	return NULL;
}

static struct error *copy_part(const char *part, const struct output *output, struct buffer *bytes)
{
	AUTO(chunk_scanner_deinit) struct chunk_scanner scanner;
	TRY(chunk_scanner_init(&scanner, part));
	struct chunk last = {.type = CHUNK_END};
	for (struct chunk chunk; chunk_scanner_next(&scanner, &chunk); last = chunk) {
		chunk_put(bytes, &chunk);
		TRY(write_out(output, bytes));
	}
	if (last.type != CHUNK_END)
		TRY(put_end(part, scanner.size, last, bytes));
	return write_out(output, bytes);
}

struct error *save_series(const char *directory, const char *path)
{
	AUTO(arena_deinit) struct arena arena = {0};
	AUTO(string_list_deinit) struct string_list parts = {0};
	TRY(directory_list_archives(directory, &arena, &parts));
	if (!parts.count)
		return error_create("nothing has been recorded yet");
	AUTO(output_deinit) struct output output;
	TRY(output_init(&output, &(struct output_request){.path = path}));
	AUTO(buffer_deinit) struct buffer bytes = {0};
	file_header_put(&bytes);
	array_for_each(part, &parts)
		TRY(copy_part(*part, &output, &bytes));
	return output_commit(&output);
}
