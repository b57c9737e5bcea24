#include "record/opimport/perf/header_read.h"

#include <byteswap.h>
#include <sys/param.h>

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/cursor.h"
#include "format/base/file.h"
#include "format/base/map.h"
#include "record/opimport/perf/features.h"
#include "record/opimport/perf/stream.h"
#include "record/stream/perf_record.h"

/* "PERFILE2" in little-endian order. */
#define MAGIC UINT64_C(0x32454c4946524550)

enum {
	MAX_SECTION_SIZE = 256 << 20,
	MAX_EVENTS = 65536,
	MAX_IDS = 16 << 20,
	EVENT_TYPE_NAME_SIZE = 64,
	UPDATE_OF_NAME = 2,
};

struct section {
	uint64_t offset, size;
};

/* The pipe form has only the first two members. */
struct file_start {
	uint64_t magic, size, attr_size;
	struct section attrs, data, event_types;
	uint64_t features[4];
};

static void add_event(struct perf_header *header, struct cursor attr, struct cursor ids)
{
	if (header->events.count == MAX_EVENTS || attr.left < PERF_ATTR_SIZE_VER0)
		return;
	struct perf_event event = {0};
	memcpy(&event.attr, attr.next, MIN(attr.left, sizeof(event.attr)));
	array_push(&header->events, event);
	while (ids.left >= sizeof(uint64_t) && header->event_by_id.count < MAX_IDS)
		map_put_number(&header->event_by_id, perf_take_u64(&ids), header->events.count);
}

/* Before event descriptions, this named tracepoints. */
static void take_event_type(struct perf_header *header, struct cursor *c)
{
	uint64_t config = perf_take_u64(c);
	const char *name = perf_take_text(header, c, MIN(c->left, EVENT_TYPE_NAME_SIZE));
	if (*name)
		map_put_pointer(&header->name_by_tracepoint, config, (void *)name);
}

void perf_header_apply(struct perf_header *header, const struct perf_event_header *record)
{
	struct cursor c = perf_body_of(record), ahead = c;
	if (record->type == PERF_USER_ATTR) {
		perf_take_u32(&ahead);
		uint32_t size = perf_take_u32(&ahead);
		struct cursor attr = cursor_slice(&c, size ? size : PERF_ATTR_SIZE_VER0);
		add_event(header, attr, c);
	} else if (record->type == PERF_USER_EVENT_TYPE) {
		take_event_type(header, &c);
	} else if (record->type == PERF_USER_BUILD_ID) {
		c = cursor_over(record, record->size);
		perf_take_build_id(header, &c);
	} else if (record->type == PERF_USER_FEATURE) {
		uint64_t feature = perf_take_u64(&c);
		perf_feature_apply(header, feature, c);
	} else if (record->type == PERF_USER_EVENT_UPDATE && perf_take_u64(&c) == UPDATE_OF_NAME) {
		struct perf_event *event = perf_header_event_with_id(header, perf_take_u64(&c));
		if (event && c.left && *c.next)
			event->name = perf_take_text(header, &c, c.left);
	}
}

struct section_reader {
	int fd;
	uint64_t file_size;
	uint64_t allowance; /* sections do not overlap, so together they fit in the file */
};

/* The cursor has overrun if the section is not in the file. */
static struct cursor read_section(struct section_reader *reader, struct section section,
				  struct buffer *room)
{
	if (section.size > MIN(reader->allowance, MAX_SECTION_SIZE) ||
	    section.offset > reader->file_size)
		return (struct cursor){.overrun = true};
	reader->allowance -= section.size;
	array_reserve(room, (size_t)section.size);
	if (!file_read_at(reader->fd, section.offset, room->items, (size_t)section.size))
		return (struct cursor){.overrun = true};
	return cursor_over(room->items, (size_t)section.size);
}

static struct section take_section(struct cursor *c)
{
	uint64_t offset = perf_take_u64(c);
	return (struct section){offset, perf_take_u64(c)};
}

static bool read_events(struct perf_header *header, struct section_reader *reader,
			const struct file_start *start)
{
	AUTO(buffer_deinit) struct buffer room = {0};
	AUTO(buffer_deinit) struct buffer id_room = {0};
	if (start->attr_size < PERF_ATTR_SIZE_VER0 + sizeof(struct section))
		return false;
	struct cursor c = read_section(reader, start->attrs, &room);
	while (c.left) {
		struct cursor attr = cursor_slice(&c, start->attr_size - sizeof(struct section));
		struct cursor ids = read_section(reader, take_section(&c), &id_room);
		if (ids.overrun)
			return false;
		add_event(header, attr, ids);
	}
	for (struct cursor types = read_section(reader, start->event_types, &room); types.left;)
		take_event_type(header, &types);
	return !c.overrun && header->events.count;
}

/* A table after the records has a section for each bit that is set. */
static void read_features(struct perf_header *header, struct section_reader *reader,
			  const struct file_start *start)
{
	AUTO(buffer_deinit) struct buffer room = {0};
	struct section entry = {header->data_end, sizeof(struct section)};
	for (uint64_t feature = 0; feature < 64; feature++) {
		if (!(start->features[0] >> feature & 1))
			continue;
		struct cursor c = read_section(reader, entry, &room);
		entry.offset += entry.size;
		struct section section = take_section(&c);
		if (!c.overrun && perf_feature_is_used(feature))
			c = read_section(reader, section, &room);
		if (c.overrun || section.offset + section.size > reader->file_size)
			header->flaw = "lacks some or all of the description at its end";
		else if (perf_feature_is_used(feature))
			perf_feature_apply(header, feature, c);
	}
}

static struct error *read_file_form(struct perf_header *header, int fd, const char *path)
{
	if (!S_ISREG(header->input.st_mode))
		return error_create(
			"%s is perf's file form, which cannot be read from a pipe; give "
			"the file's name, or record with perf record -o -",
			path);
	struct file_start start = {0};
	uint64_t size = (uint64_t)header->input.st_size;
	struct section_reader reader = {fd, size, size};
	if (!file_read_at(fd, 0, &start, sizeof(start)) || start.data.offset > size ||
	    start.data.size > INT64_MAX || !read_events(header, &reader, &start))
		return error_create("%s has a header that is cut short or garbled", path);
	/* The oldest headers end before the features. */
	if (start.size < sizeof(start))
		start.features[0] = 0;
	header->is_unfinished = !start.data.size;
	header->data_start = start.data.offset;
	if (!header->is_unfinished) {
		header->data_end = start.data.offset + start.data.size;
		read_features(header, &reader, &start);
	}
	if (header->is_one_of_several)
		return error_create("%s was made by perf record --threads, which opimport does not "
				    "read; record without that option",
				    path);
	if (lseek(fd, (off_t)start.data.offset, SEEK_SET) < 0)
		return error_from_errno("cannot read %s", path);
	return NULL;
}

struct error *perf_header_init(struct perf_header *header, int fd, const char *path)
{
	*header = (struct perf_header){.data_end = UINT64_MAX};
	struct opa_recording *recording = &header->recording;
	recording->recorder = "perf";
	recording->host = recording->kernel_release = recording->machine = "";
	recording->cpu_model = recording->command = "";
	if (fstat(fd, &header->input) != 0)
		return error_from_errno("cannot read %s", path);
	struct file_start start = {0};
	while (header->data_start < offsetof(struct file_start, attr_size)) {
		ssize_t size = read(fd, (char *)&start + header->data_start, 1);
		if (size < 0)
			return error_from_errno("cannot read %s", path);
		if (!size)
			return error_create("%s is %s", path,
					    header->data_start ? "too short to be a perf.data"
							       : "empty");
		header->data_start++;
	}
	if (start.magic == bswap_64(MAGIC))
		return error_create(
			"%s was recorded on a machine of the other byte order; import it "
			"there, since an archive can be read anywhere",
			path);
	if (memcmp(&start.magic, "PERFFILE", sizeof(start.magic)) == 0)
		return error_create(
			"%s is in the format of perf before 3.2, which opimport does not read",
			path);
	if (start.magic != MAGIC)
		return error_create("%s is not a perf.data file", path);
	header->is_pipe_form = start.size == header->data_start;
	return header->is_pipe_form ? NULL : read_file_form(header, fd, path);
}
