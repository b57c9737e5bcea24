#include "tools/query/load/no_match_hint.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/param.h>

#include "format/archive/reader.h"
#include "format/archive/segment.h"
#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/map.h"
#include "format/base/text.h"

enum {
	MAX_LISTED = 12
};

struct archive_contents {
	struct interner values[TAG_KINDS];
	uint64_t samples, duration_ns;
	uint64_t start_ns, first_ns, end_ns; /* from the start of a series */
	uint64_t period, frequency_hz;
	struct map seen_in_segment; /* by address: a long text must not be hashed for each sample */
};

static void add_value(struct archive_contents *contents, enum tag tag, const char *text)
{
	if (contents->values[tag].keys.count <= MAX_LISTED)
		intern_string(&contents->values[tag], text);
}

static void add_number(struct archive_contents *contents, enum tag tag, uint64_t number)
{
	char text[24];
	snprintf(text, sizeof(text), "%" PRIu64, number);
	add_value(contents, tag, text);
}

static void add_text(struct archive_contents *contents, enum tag tag, const char *text)
{
	if (!*text || map_get(&contents->seen_in_segment, (uintptr_t)text).number)
		return;
	map_put_number(&contents->seen_in_segment, (uintptr_t)text, 1);
	add_value(contents, tag, text);
}

/* As the selection sees it: generated code that has been named is no longer anonymous. */
static const struct opa_image *leaf_image(struct opa_reader *reader,
					  const struct opa_read_sample *read)
{
	const struct opa_frame *leaf = read->segment->frames.items[read->leaf];
	const struct opa_frame *named = opa_frame_may_be_renamed(leaf)
						? opa_reader_rename(reader, leaf, &read->sample)
						: NULL;
	return (named ? named : leaf)->function->image;
}

static void add_sample(struct archive_contents *contents, struct opa_reader *reader,
		       const struct opa_read_sample *read)
{
	const struct opa_task *task = read->sample.task;
	const struct opa_event *event = &read->segment->recording->events[read->sample.event];
	contents->samples++;
	contents->first_ns = MIN(contents->first_ns,
				 read->segment->recording->series_offset_ns + read->sample.time_ns);
	add_text(contents, TAG_IMAGE, task->application->path);
	add_text(contents, TAG_LIB_IMAGE, leaf_image(reader, read)->path);
	add_text(contents, TAG_EVENT, event->name);
	add_number(contents, TAG_COUNT, event->period);
	add_number(contents, TAG_UNIT_MASK, event->unit_mask);
	if (read->sample.cpu != OPA_UNKNOWN_CPU)
		add_number(contents, TAG_CPU, (uint64_t)read->sample.cpu);
	add_number(contents, TAG_TGID, task->pid);
	add_number(contents, TAG_TID, task->tid);
	add_text(contents, TAG_COMM, task->process_name);
	add_text(contents, TAG_THREAD, task->thread_name);
	add_text(contents, TAG_STATE, opa_state_name(task->state));
	add_text(contents, TAG_HOST, read->segment->recording->host);
}

static struct error *add_archive(struct archive_contents *contents, const char *path)
{
	struct opa_reader *reader;
	TRY(opa_reader_create(path, &reader));
	uint64_t serial = 0;
	for (struct opa_read_sample sample; opa_reader_next(reader, &sample);) {
		if (sample.segment->serial != serial)
			map_deinit(&contents->seen_in_segment);
		serial = sample.segment->serial;
		add_sample(contents, reader, &sample);
	}
	array_for_each(item, &opa_reader_summary(reader)->recordings) {
		const struct opa_recording *recording = &(*item)->recording;
		contents->duration_ns = MAX(contents->duration_ns, (*item)->duration_ns);
		contents->start_ns = MIN(contents->start_ns, recording->series_offset_ns);
		contents->end_ns =
			MAX(contents->end_ns, recording->series_offset_ns + (*item)->duration_ns);
		if (recording->event_count) {
			contents->period = recording->events[0].period;
			contents->frequency_hz = recording->events[0].frequency_hz;
		}
	}
	opa_reader_destroy(reader);
	return NULL;
}

/* Whether list_split() would drop a part of the name, or join it to its neighbours. */
static bool upsets_list(const char *name)
{
	int depth = 0;
	for (const char *c = name; *c && depth >= 0; c++)
		depth += (strchr("(<", *c) != NULL) - (strchr(")>", *c) != NULL);
	return depth || name[0] == ' ' || text_ends_with(name, "\\");
}

/* A glob for the name, with a wildcard for each byte that means something in a list or a glob. */
static char *glob_for(const char *name)
{
	AUTO(buffer_deinit) struct buffer glob = {0};
	for (const char *c = name; *c; c++) {
		bool is_plain = *c > ' ' && *c < 0x7f && !strchr("()<>[]\\,", *c);
		buffer_put_u8(&glob, is_plain ? (uint8_t)*c : '?');
	}
	return mem_printf("%.*s", (int)glob.count, (const char *)glob.items);
}

/* The item survives a shell and list_split(). With no shell, a glob takes the same escapes. */
static void put_item(struct buffer *list, const char *name)
{
	static const char special[] = " !\"#$&'()*;<>\\`{|}";
	AUTO_FREE char *item = upsets_list(name) ? glob_for(name) : text_printable(name);
	bool has_escapes = strpbrk(item, special) || strchr(item, ',');
	for (const char *c = item; *c; c++) {
		if (*c == ',')
			buffer_put_text(list, "\\\\");
		else if (strchr(special, *c) || (has_escapes && strchr("[]", *c)))
			buffer_put_u8(list, '\\');
		buffer_put_u8(list, (uint8_t)*c);
	}
}

static void note_values(const struct archive_contents *contents, enum tag tag, struct notes *notes)
{
	const struct interner *values = &contents->values[tag];
	AUTO(buffer_deinit) struct buffer list = {0};
	for (size_t i = 0; i < MIN(values->keys.count, MAX_LISTED); i++) {
		buffer_put_bytes(&list, ",", i > 0);
		put_item(&list, values->keys.items[i].bytes);
	}
	buffer_put_string(&list, values->keys.count > MAX_LISTED ? " and more" : "");
	notes_add(notes, "the recording holds %s:%s", tag_name(tag), (const char *)list.items);
}

static void archive_contents_deinit(struct archive_contents *contents)
{
	for (size_t tag = 0; tag < TAG_KINDS; tag++)
		interner_deinit(&contents->values[tag]);
	map_deinit(&contents->seen_in_segment);
}

struct error *no_match_hint(const struct selection *selection, const struct string_list *paths,
			    struct notes *notes)
{
	AUTO(archive_contents_deinit)
	struct archive_contents contents = {.start_ns = UINT64_MAX, .first_ns = UINT64_MAX};
	array_for_each(path, paths) {
		struct error *error = add_archive(&contents, *path);
		if (error && !contents.samples && path == array_last(paths))
			return error;
		error_destroy(error);
	}
	if (!contents.samples) {
		AUTO_FREE char *rate =
			contents.frequency_hz
				? mem_printf(" at %" PRIu64 " Hz", contents.frequency_hz)
			: contents.period ? mem_printf(" at a period of %" PRIu64, contents.period)
					  : mem_strdup("");
		return error_create("No sample found: %s holds 0 samples in %" PRIu64 " ms%s",
				    paths->items[0], contents.duration_ns / 1000000, rate);
	}
	for (enum tag tag = 0; tag < TAG_KINDS; tag++) {
		bool is_always_listed =
			tag == TAG_IMAGE || tag == TAG_LIB_IMAGE || tag == TAG_EVENT;
		if (contents.values[tag].keys.count &&
		    (is_always_listed || selection->texts[tag].count))
			note_values(&contents, tag, notes);
	}
	if (selection->texts[TAG_STATE].count && !contents.values[TAG_STATE].keys.count)
		notes_add(notes,
			  "the recording holds state:running; operf --wall records the others");
	/* A range leaves out its end. */
	double end_ns = MAX((double)contents.end_ns, (double)contents.first_ns + 1);
	if (selection->texts[TAG_TIME].count)
		notes_add(notes, "the recording holds time:%.10g-%.3f",
			  floor((double)contents.start_ns / 1e6) / 1e3, ceil(end_ns / 1e6) / 1e3);
	return error_create(
		"no sample files found: profile specification too strict? None of the %" PRIu64
		" samples matches it",
		contents.samples);
}
