#include "record/opimport/perf/reader.h"

#include <sys/param.h>

#include "format/archive/types.h"
#include "format/base/cursor.h"
#include "format/base/expansion.h"
#include "format/base/identity.h"
#include "format/base/progress.h"
#include "record/opimport/perf/header_read.h"
#include "record/opimport/perf/samples.h"

enum {
	/* Old files have no rounds, and a round has no bound. */
	MAX_WAITING_SIZE = 256 << 20,
	MAX_UNTIMED_SIZE = 16 << 20,
	/* It is newer than some systems' headers. */
	LOST_TO_FILTER = 1 << 15,
};

struct path_use {
	uint64_t inode;
	uint32_t generation;
	bool is_of_several_files;
};

static unsigned mode_of(const struct perf_event_header *raw)
{
	return raw->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

static bool is_code_mapping(const struct perf_event_header *raw)
{
	return (raw->type == PERF_RECORD_MMAP || raw->type == PERF_RECORD_MMAP2) &&
	       !(raw->misc & PERF_RECORD_MISC_MMAP_DATA) &&
	       mode_of(raw) != PERF_RECORD_MISC_GUEST_KERNEL &&
	       mode_of(raw) != PERF_RECORD_MISC_GUEST_USER;
}

static struct path_use *use_path(struct perf_reader *reader, const struct perf_mapping *mapping)
{
	uint32_t number = intern(&reader->paths, mapping->path, strlen(mapping->path));
	struct path_use *use = array_slot(&reader->path_uses, number);
	use->is_of_several_files |=
		(use->inode && mapping->inode && use->inode != mapping->inode) ||
		(use->generation && mapping->generation && use->generation != mapping->generation);
	use->inode = mapping->inode ? mapping->inode : use->inode;
	use->generation = mapping->generation ? mapping->generation : use->generation;
	return use;
}

/* Learns which events have samples, and which paths led to more than one file. */
static void survey(struct perf_reader *reader)
{
	for (const struct perf_event_header *raw; (raw = perf_stream_next(&reader->stream));) {
		progress_show("surveying", reader->stream.offset,
			      (uint64_t)reader->header->input.st_size);
		struct perf_event *event = perf_header_event_of(reader->header, raw);
		struct perf_record record;
		if (event && raw->type == PERF_RECORD_SAMPLE)
			event->has_samples = true;
		else if (event && is_code_mapping(raw) &&
			 perf_record_decode(&event->attr, raw, &record))
			use_path(reader, &record.mapping);
	}
	reader->is_surveyed = true;
}

struct error *perf_reader_init(struct perf_reader *reader, struct perf_header *header, int fd,
			       const char *path)
{
	*reader = (struct perf_reader){.header = header};
	perf_stream_init(&reader->stream, fd, header->data_start, header->data_end);
	if (!header->build_ids.count && header->events.count <= OPA_MAX_EVENTS)
		return NULL;
	survey(reader);
	perf_stream_deinit(&reader->stream);
	perf_stream_init(&reader->stream, fd, header->data_start, header->data_end);
	return lseek(fd, (off_t)header->data_start, SEEK_SET) < 0
		       ? error_from_errno("cannot read %s", path)
		       : NULL;
}

void perf_reader_deinit(struct perf_reader *reader)
{
	array_for_each(entry, &reader->waiting.entries)
		free(entry->item);
	sorter_deinit(&reader->waiting);
	perf_stream_deinit(&reader->stream);
	interner_deinit(&reader->counters);
	interner_deinit(&reader->paths);
	array_deinit(&reader->last_counts);
	array_deinit(&reader->path_uses);
}

static void enqueue(struct perf_reader *reader, const struct perf_event *event,
		    struct perf_record *record)
{
	const struct perf_event *first = reader->header->events.items;
	if (!expansion_add(&reader->stream.expansion, EXPANSION_ENTRIES, ENTRY_USUAL) ||
	    !expansion_add(&reader->stream.expansion, EXPANSION_WORK, perf_record_size(record)))
		return;
	record->event = (uint32_t)(event - first);
	if (record->time_ns > INT64_MAX)
		record->time_ns = 0;
	if (record->time_ns && (!reader->first_ns || record->time_ns < reader->first_ns))
		reader->first_ns = record->time_ns;
	reader->waiting_size += perf_record_size(record);
	/* If only samples have times, the order of the file is the best there is. */
	sorter_add(&reader->waiting, first->attr.sample_id_all ? record->time_ns : 0,
		   perf_record_copy(record));
}

/* Each counter that a sample has read gets a sample, weighted by what it has counted since. */
static void enqueue_for_counters(struct perf_reader *reader, const struct perf_event *leader,
				 struct perf_record *record)
{
	struct cursor counts = record->sample.counts;
	for (bool is_first = true; counts.left; is_first = false) {
		struct perf_count count =
			perf_take_count(&counts, leader->attr.read_format, is_first);
		const struct perf_event *event =
			perf_header_event_with_id(reader->header, count.id);
		if (!event) {
			reader->unusable_records++;
			continue;
		}
		/* An inherited counter is read for each thread apart. */
		const uint64_t key[] = {count.id, leader->attr.inherit ? record->tid : 0};
		uint32_t number = intern(&reader->counters, key, sizeof(key));
		uint64_t *last = array_slot(&reader->last_counts, number);
		record->sample.weight = count.value - (count.value < *last ? 0 : *last);
		*last = count.value;
		if (record->sample.weight)
			enqueue(reader, event, record);
	}
}

static void add_sample(struct perf_reader *reader, const struct perf_event *event,
		       const struct perf_event_header *raw, struct perf_record *record)
{
	uint64_t registers[PERF_MAX_REGISTERS];
	perf_sample_adapt(reader->header, &event->attr, mode_of(raw), registers, record);
	reader->guest_samples += mode_of(raw) > PERF_RECORD_MISC_USER;
	if (record->sample.counts.left && event->attr.read_format & PERF_FORMAT_ID)
		enqueue_for_counters(reader, event, record);
	else
		enqueue(reader, event, record);
}

/* perf lists one build-id for a path, from the file that is there when it has finished. */
static void adapt_mapping(struct perf_reader *reader, const struct perf_event_header *raw,
			  struct perf_record *record)
{
	struct perf_mapping *mapping = &record->mapping;
	if (mode_of(raw) == PERF_RECORD_MISC_KERNEL) {
		record->pid = PERF_KERNEL_PID;
		return;
	}
	if (mapping->path[0] == '[')
		mapping->file_offset = 0;
	if (mapping->build_id.kind == IDENTITY_NONE &&
	    !use_path(reader, mapping)->is_of_several_files &&
	    (perf_mapping_is_wide(mapping) || strcmp(mapping->path, "[vdso]") != 0))
		mapping->build_id = perf_header_build_id(reader->header, mapping->path);
}

/* perf makes these up for what was running already, and then lists its names and mappings. */
static bool is_made_up_fork(const struct perf_event_header *raw)
{
	struct cursor c = perf_body_of(raw);
	cursor_bytes(&c, 4 * sizeof(uint32_t));
	return raw->type == PERF_RECORD_FORK &&
	       (raw->misc & PERF_RECORD_MISC_FORK_EXEC || !perf_take_u64(&c));
}

/* At its end perf writes down each event's losses, with those that the rings have reported. */
static void adapt_loss(struct perf_reader *reader, const struct perf_event *event,
		       const struct perf_event_header *raw, struct perf_record *record)
{
	if (raw->type == PERF_RECORD_LOST) {
		reader->lost_in_rings += record->loss.count;
		record->loss.kind = OPA_LOST_SAMPLES;
	} else if (raw->type == PERF_RECORD_LOST_SAMPLES && raw->misc & LOST_TO_FILTER) {
		record->loss.count = 0;
	} else if (raw->type == PERF_RECORD_LOST_SAMPLES && !record->time_ns &&
		   event->attr.read_format & PERF_READ_LOST) {
		uint64_t repeated = MIN(record->loss.count, reader->lost_in_rings);
		record->loss.count -= repeated;
		reader->lost_in_rings -= repeated;
	}
}

static void add_kernel_record(struct perf_reader *reader, const struct perf_event_header *raw)
{
	const struct perf_event *event = perf_header_event_of(reader->header, raw);
	struct perf_record record;
	if (!event || !perf_record_decode(&event->attr, raw, &record)) {
		reader->unusable_records += raw->type == PERF_RECORD_SAMPLE || is_code_mapping(raw);
		return;
	}
	if (record.kind == RECORDED_SAMPLE) {
		add_sample(reader, event, raw, &record);
		return;
	}
	if ((record.kind == RECORDED_MAPPING && !is_code_mapping(raw)) || is_made_up_fork(raw))
		return;
	if (record.kind == RECORDED_MAPPING)
		adapt_mapping(reader, raw, &record);
	if (record.kind == RECORDED_LOSS)
		adapt_loss(reader, event, raw, &record);
	if (record.kind != RECORDED_LOSS || record.loss.count)
		enqueue(reader, event, &record);
}

static void release(struct perf_reader *reader, uint64_t horizon_ns, size_t least_kept_size)
{
	reader->is_releasing = true;
	reader->horizon_ns = horizon_ns;
	reader->least_kept_size = least_kept_size;
}

/* A round ends when perf has been to every ring, so nothing older than the last one can come. */
static void read_on(struct perf_reader *reader)
{
	const struct perf_event_header *raw = perf_stream_next(&reader->stream);
	if (!raw) {
		reader->has_ended = true;
		release(reader, UINT64_MAX, 0);
	} else if (raw->type == PERF_USER_FINISHED_ROUND) {
		/* What perf makes up at the start waits for the first real time. */
		if (reader->next_horizon_ns || reader->waiting_size > MAX_UNTIMED_SIZE)
			release(reader, reader->next_horizon_ns, 0);
		reader->next_horizon_ns = reader->waiting.latest_time;
	} else if (raw->type >= PERF_USER_ATTR) {
		perf_header_apply(reader->header, raw);
	} else {
		add_kernel_record(reader, raw);
		if (reader->waiting_size > MAX_WAITING_SIZE)
			release(reader, UINT64_MAX, MAX_WAITING_SIZE / 2);
	}
}

struct perf_record *perf_reader_next(struct perf_reader *reader)
{
	for (;;) {
		bool is_due =
			reader->is_releasing && reader->waiting_size > reader->least_kept_size;
		struct perf_record *record =
			is_due ? sorter_take(&reader->waiting, reader->horizon_ns) : NULL;
		if (record) {
			reader->waiting_size -= perf_record_size(record);
			return record;
		}
		if (reader->has_ended)
			return NULL;
		reader->is_releasing = false;
		read_on(reader);
	}
}
