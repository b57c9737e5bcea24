#include "format/archive/writer.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/random.h>

#include "format/archive/chunk.h"
#include "format/archive/columns.h"
#include "format/archive/records.h"
#include "format/archive/segment_encoder.h"
#include "format/archive/segment_index.h"
#include "format/base/buffer.h"
#include "format/base/file.h"

/* A new segment stores its names again. That buys bounded memory and a bound on what damage costs.
 */
enum {
	SEGMENT_ENTRIES = 380000,
	SEGMENT_SAMPLES = 250000,
	SEGMENT_TEXT = 16 << 20,
	SEGMENT_CODE = 32 << 20,
	SEGMENT_SECONDS = 300,
	CHUNK_FULL = 1 << 20,
	CALLS_IN_READING = 32, /* the longest names must not overfill a chunk */
};

/* Level 19 saves a few percent, which is worth its time only for a small file. */
enum {
	QUICK_LEVEL = 9,
	THOROUGH_LEVEL = 19,
	THOROUGH_UP_TO = 128 << 10,
};

struct opa_writer {
	int fd;
	char *path;
	int write_errno;
	const struct opa_recording *recording;
	uint64_t recording_id;
	uint32_t next_sequence;
	uint64_t samples;
	size_t event_count;
	struct opa_unwritten unwritten[OPA_MAX_EVENTS];
	bool is_salvaged, is_finished;
	enum opa_stop stop;
	bool has_failed;

	bool in_segment;
	uint64_t segment_samples, segment_start_ns, segment_text, segment_code;
	uint32_t segment_sequence;
	struct segment_encoder segment;
	struct index_builder index;
	struct column_encoder columns;
	struct buffer payload, output;

	/* Each chunk of namings is coded like a small segment of its own. */
	uint64_t naming_chunks;
	uint32_t named_segment;
	struct segment_encoder namings;
	struct column_encoder naming_columns;
};

static struct buffer *records(struct opa_writer *writer)
{
	return &writer->columns.columns[COLUMN_RECORDS];
}

static void write_payload(struct opa_writer *writer, enum chunk_type type)
{
	uint32_t checksum = chunk_put(
		&writer->output, &(struct chunk){.type = (uint16_t)type,
						 .flags = type > CHUNK_END ? CHUNK_OPTIONAL : 0,
						 .recording_id = writer->recording_id,
						 .sequence = writer->next_sequence++,
						 .payload = writer->payload.items,
						 .size = writer->payload.count});
	if (!writer->write_errno && !writer->is_finished &&
	    !file_write_all(writer->fd, writer->output.items, writer->output.count))
		writer->write_errno = errno;
	writer->output.count = 0;
	if (type == CHUNK_SEGMENT || type == CHUNK_SAMPLES)
		index_builder_add_chunk(&writer->index, checksum, writer->payload.count);
}

static void write_chunk(struct opa_writer *writer, enum chunk_type type,
			struct column_encoder *columns)
{
	writer->payload.count = 0;
	column_encoder_flush(columns, &writer->payload);
	write_payload(writer, type);
}

static void write_pending(struct opa_writer *writer)
{
	const struct buffer *columns = writer->columns.columns;
	writer->segment_text += columns[COLUMN_RECORDS].count +
				columns[COLUMN_FUNCTION_NAME].count +
				columns[COLUMN_SOURCES].count + columns[COLUMN_FOLDED].count;
	writer->segment_code += columns[COLUMN_CODE].count;
	if (column_encoder_pending(&writer->columns))
		write_chunk(writer, CHUNK_SAMPLES, &writer->columns);
	if (!writer->write_errno && !writer->is_finished)
		memset(writer->unwritten, 0, writer->event_count * sizeof(*writer->unwritten));
}

static void write_pending_namings(struct opa_writer *writer)
{
	if (!column_encoder_pending(&writer->naming_columns))
		return;
	write_chunk(writer, CHUNK_NAMINGS, &writer->naming_columns);
	column_encoder_restart(&writer->naming_columns);
	segment_encoder_deinit(&writer->namings);
}

static void ensure_segment(struct opa_writer *writer)
{
	if (writer->in_segment)
		return;
	writer->in_segment = true;
	writer->segment_samples = writer->segment_text = writer->segment_code = 0;
	writer->segment_sequence = writer->next_sequence;
	segment_encoder_init(&writer->segment, writer->recording, writer->columns.columns,
			     (writer->recording_id + writer->next_sequence) | 1ULL << 63);
	record_put_recording(records(writer), writer->recording);
	write_chunk(writer, CHUNK_SEGMENT, &writer->columns);
}

void opa_writer_end_segment(struct opa_writer *writer)
{
	if (!writer->in_segment)
		return;
	write_pending(writer);
	segment_encoder_deinit(&writer->segment);
	column_encoder_restart(&writer->columns);
	if (index_builder_finish(&writer->index, &writer->columns, &writer->payload))
		write_payload(writer, CHUNK_INDEX);
	index_builder_deinit(&writer->index);
	writer->in_segment = false;
}

struct error *opa_writer_flush(struct opa_writer *writer)
{
	write_pending_namings(writer);
	write_pending(writer);
	errno = writer->write_errno;
	return writer->write_errno ? error_from_errno("cannot write %s", writer->path) : NULL;
}

struct error *opa_writer_create(int fd, const char *path, const struct opa_recording *recording,
				struct opa_writer **ret)
{
	uint64_t recording_id;
	off_t size = lseek(fd, 0, SEEK_END);
	if (size < 0 || getentropy(&recording_id, sizeof(recording_id)) != 0)
		return error_from_errno("cannot write %s", path);
	struct opa_writer *writer = mem_zeroed(1, sizeof(*writer));
	writer->fd = fd;
	writer->path = mem_strdup(path);
	writer->recording = recording;
	writer->event_count = recording->event_count;
	writer->recording_id = recording_id;
	if (size == 0)
		file_header_put(&writer->output);
	ensure_segment(writer);
	struct error *error = opa_writer_flush(writer);
	if (error)
		opa_writer_destroy(writer);
	else
		*ret = writer;
	return error;
}

void opa_writer_destroy(struct opa_writer *writer)
{
	if (!writer)
		return;
	segment_encoder_deinit(&writer->segment);
	index_builder_deinit(&writer->index);
	column_encoder_deinit(&writer->columns);
	segment_encoder_deinit(&writer->namings);
	column_encoder_deinit(&writer->naming_columns);
	array_deinit(&writer->payload);
	array_deinit(&writer->output);
	free(writer->path);
	free(writer);
}

static void keep_within_limits(struct opa_writer *writer, uint64_t time_ns)
{
	if (column_encoder_pending(&writer->columns) >= CHUNK_FULL)
		write_pending(writer);
	if (writer->segment_samples >= SEGMENT_SAMPLES || writer->segment_text >= SEGMENT_TEXT ||
	    writer->segment_code >= SEGMENT_CODE ||
	    segment_encoder_entries(&writer->segment) >= SEGMENT_ENTRIES ||
	    (writer->segment_samples &&
	     time_ns > writer->segment_start_ns + SEGMENT_SECONDS * 1000000000ULL))
		opa_writer_end_segment(writer);
	ensure_segment(writer);
}

void opa_writer_add_sample(struct opa_writer *writer, const struct opa_sample *sample,
			   enum opa_unwind_status unwind_status, struct opa_frame *const *stack,
			   size_t depth)
{
	keep_within_limits(writer, sample->time_ns);
	if (!writer->segment_samples++)
		writer->segment_start_ns = sample->time_ns;
	writer->samples++;
	writer->unwritten[sample->event].samples++;
	segment_encoder_add(&writer->segment, sample, unwind_status, stack, depth);
	index_builder_add_sample(&writer->index, writer->recording, sample,
				 depth > OPA_MAX_DEPTH ? OPA_UNWIND_TOO_DEEP : unwind_status,
				 stack[0]);
}

void opa_writer_add_arc(struct opa_writer *writer, const struct opa_arc *arc)
{
	keep_within_limits(writer, 0);
	segment_encoder_add_arc(&writer->segment, arc);
	writer->index.has_arcs = true;
}

void opa_writer_add_loss(struct opa_writer *writer, enum opa_loss kind, uint32_t event,
			 uint64_t time_ns, uint64_t count)
{
	keep_within_limits(writer, time_ns);
	record_put_loss(records(writer), &(struct opa_loss_report){kind, count, time_ns, event});
	if (kind == OPA_LOST_SAMPLES && event < OPA_MAX_EVENTS)
		writer->unwritten[event].lost += count;
}

struct opa_unwritten opa_writer_unwritten(const struct opa_writer *writer, uint32_t event)
{
	return writer->unwritten[event];
}

void opa_writer_add_gap(struct opa_writer *writer, struct opa_span gap)
{
	keep_within_limits(writer, 0);
	record_put_gap(records(writer), &gap);
}

void opa_writer_add_reading(struct opa_writer *writer, const struct opa_reading *reading)
{
	struct opa_reading part = *reading;
	size_t written = 0;
	do {
		part.call_count = MIN(reading->call_count - written, CALLS_IN_READING);
		part.calls = part.call_count ? reading->calls + written : NULL;
		keep_within_limits(writer, 0);
		record_put_reading(records(writer), &part);
		written += part.call_count;
	} while (written < reading->call_count);
}

void opa_writer_add_remark(struct opa_writer *writer, const char *text)
{
	keep_within_limits(writer, 0);
	record_put_remark(records(writer), text);
}

uint32_t opa_writer_segment(const struct opa_writer *writer)
{
	return writer->segment_sequence;
}

void opa_writer_add_naming(struct opa_writer *writer, uint32_t segment,
			   const struct opa_naming *naming)
{
	struct column_encoder *columns = &writer->naming_columns;
	if (segment != writer->named_segment || column_encoder_pending(columns) >= CHUNK_FULL)
		write_pending_namings(writer);
	if (!column_encoder_pending(columns)) {
		writer->named_segment = segment;
		segment_encoder_init(&writer->namings, writer->recording, columns->columns,
				     (writer->recording_id + ++writer->naming_chunks) | 1ULL << 63);
		record_put_named_segment(&columns->columns[COLUMN_RECORDS], segment);
	}
	segment_encoder_add_naming(&writer->namings, naming);
}

void opa_writer_add_part(struct opa_writer *writer, const struct opa_attachment *attachment,
			 uint64_t start, const void *bytes)
{
	AUTO(column_encoder_deinit)
	struct column_encoder encoder = {
		.contents_level = attachment->size > THOROUGH_UP_TO ? QUICK_LEVEL : THOROUGH_LEVEL};
	record_put_part(&encoder.columns[COLUMN_RECORDS],
			&(struct opa_part){.of = *attachment, .start = start});
	buffer_put_bytes(&encoder.columns[COLUMN_CONTENTS], bytes,
			 (size_t)MIN(attachment->size - start, OPA_PART_SIZE));
	write_chunk(writer, CHUNK_ATTACHMENT, &encoder);
}

void opa_writer_mark_salvaged(struct opa_writer *writer)
{
	writer->is_salvaged = true;
}

void opa_writer_set_stop(struct opa_writer *writer, enum opa_stop stop, bool has_failed)
{
	writer->has_failed = has_failed;
	writer->stop = stop;
}

struct error *opa_writer_finish(struct opa_writer *writer, uint64_t duration_ns, bool more_follow)
{
	write_pending_namings(writer);
	opa_writer_end_segment(writer);
	record_put_outcome(records(writer),
			   &(struct opa_outcome){writer->samples, duration_ns, more_follow,
						 writer->is_salvaged, writer->stop,
						 writer->has_failed});
	write_chunk(writer, CHUNK_END, &writer->columns);
	writer->is_finished = true;
	return opa_writer_flush(writer);
}
