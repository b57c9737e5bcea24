#include "tools/opexport/pprof.h"

#include <sys/param.h>

#include "format/archive/reader.h"
#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/map.h"
#include "tools/opexport/pprof_tables.h"
#include "tools/opexport/protobuf.h"
#include "tools/query/load/replay.h"
#include "tools/query/model/classes.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/tally.h"
#include "tools/query/output/sharing.h"
#include "tools/query/spec/selection.h"

enum {
	VALUE_TYPE = 1,
	VALUE_UNIT
};

enum {
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES,
	SAMPLE_LABEL
};

enum {
	LABEL_KEY = 1,
	LABEL_TEXT,
	LABEL_NUMBER,
	LABEL_UNIT
};

/* In nanoseconds since 1970. It starts zeroed. */
struct span {
	uint64_t first, last;
	bool is_set;
};

/* What samples must share, besides their stack, to be added up. */
struct label_set {
	uint32_t labels;
	const struct event *event;
};

struct collector {
	struct pprof_tables tables;
	struct interner labels; /* each set as the bytes of its fields */
	ARRAY(struct label_set) label_sets;
	struct map label_set_by_labels;
	struct tally samples; /* by label set and node */
	struct tally programs;
	ARRAY(const struct opa_recording_summary *) recordings; /* of this archive */
	/* Recordings that do not say when they began are kept apart, at index 0. */
	struct span recorded[2], sampled[2];
};

static void collector_deinit(struct collector *collector)
{
	pprof_tables_deinit(&collector->tables);
	interner_deinit(&collector->labels);
	array_deinit(&collector->label_sets);
	map_deinit(&collector->label_set_by_labels);
	tally_deinit(&collector->samples);
	tally_deinit(&collector->programs);
	array_deinit(&collector->recordings);
}

static void spans_cover(struct span spans[2], const struct opa_recording *recording,
			uint64_t time_ns)
{
	struct span *span = &spans[recording->start_unix_ns != 0];
	uint64_t unix_ns = recording->start_unix_ns + time_ns;
	*span = (struct span){span->is_set ? MIN(span->first, unix_ns) : unix_ns,
			      MAX(span->last, unix_ns), true};
}

static void put_text_label(struct pprof_tables *tables, struct buffer *out, const char *key,
			   const char *text)
{
	if (!*text)
		return;
	AUTO(buffer_deinit) struct buffer label = {0};
	protobuf_put_number(&label, LABEL_KEY, pprof_string(tables, key));
	protobuf_put_number(&label, LABEL_TEXT, pprof_stored_string(tables, text));
	protobuf_put_body(out, SAMPLE_LABEL, &label);
}

/* With no unit, pprof would drop a zero. The key is the unit that it assumes. */
static void put_number_label(struct pprof_tables *tables, struct buffer *out, const char *key,
			     uint64_t number)
{
	AUTO(buffer_deinit) struct buffer label = {0};
	protobuf_put_number(&label, LABEL_KEY, pprof_string(tables, key));
	protobuf_put_number(&label, LABEL_NUMBER, number);
	protobuf_put_number(&label, LABEL_UNIT, pprof_string(tables, key));
	protobuf_put_body(out, SAMPLE_LABEL, &label);
}

static uint32_t intern_labels(struct collector *collector, const struct replayed_sample *sample)
{
	struct pprof_tables *tables = &collector->tables;
	const struct opa_task *task = sample->stored->task;
	AUTO(buffer_deinit) struct buffer fields = {0};
	put_text_label(tables, &fields, "host", sample->recording->host);
	put_text_label(tables, &fields, "process", task->process_name);
	put_number_label(tables, &fields, "pid", task->pid);
	put_text_label(tables, &fields, "thread", task->thread_name);
	put_number_label(tables, &fields, "tid", task->tid);
	put_text_label(tables, &fields, "state", opa_state_name(task->state));
	if (tables->job->profile->classes.count > 1)
		put_text_label(tables, &fields, "event", sample->event->full_name);
	return intern(&collector->labels, fields.items, fields.count);
}

/* Counts from 1. */
static uint32_t label_set_of(struct collector *collector, const struct replayed_sample *sample)
{
	size_t event_count = collector->tables.job->profile->events.count;
	uint32_t *known = task_memo_get(sample->memo, event_count * sizeof(*known));
	if (known[sample->event->number])
		return known[sample->event->number];
	const struct label_set label_set = {intern_labels(collector, sample), sample->event};
	uint64_t key = map_pair(label_set.labels, label_set.event->number);
	uint64_t number = map_get(&collector->label_set_by_labels, key).number;
	if (!number) {
		array_push(&collector->label_sets, label_set);
		number = collector->label_sets.count;
		map_put_number(&collector->label_set_by_labels, key, number);
	}
	return known[sample->event->number] = (uint32_t)number;
}

static void count_sample(void *context, const struct replayed_sample *sample)
{
	struct collector *collector = context;
	const struct cost cost =
		cost_of_sample(sample->stored->weight, sample->event->stored.is_elapsed);
	tally_add(&collector->samples, map_pair(label_set_of(collector, sample), sample->node),
		  &cost);
	tally_add(&collector->programs, sample->application->number, &cost);
	spans_cover(collector->sampled, sample->recording, sample->stored->time_ns);
	if (cost.is_elapsed)
		spans_cover(collector->sampled, sample->recording,
			    sample->stored->time_ns + cost.weight);
}

static void on_recording(void *context, const struct opa_recording_summary *recording)
{
	struct collector *collector = context;
	array_push(&collector->recordings, recording);
}

static void end_archive(void *context)
{
	struct collector *collector = context;
	array_for_each(summary, &collector->recordings) {
		spans_cover(collector->recorded, &(*summary)->recording, 0);
		spans_cover(collector->recorded, &(*summary)->recording, (*summary)->duration_ns);
	}
	collector->recordings.count = 0;
}

static void put_value_type(struct pprof_tables *tables, enum pprof_field field, const char *type,
			   const char *unit)
{
	AUTO(buffer_deinit) struct buffer body = {0};
	protobuf_put_number(&body, VALUE_TYPE, pprof_string(tables, type));
	protobuf_put_number(
		&body, VALUE_UNIT,
		pprof_string(tables, *unit && strcmp(unit, "events") != 0 ? unit : "count"));
	pprof_put(tables, field, &body);
}

static void put_types(struct pprof_tables *tables)
{
	const struct export_job *job = tables->job;
	put_value_type(tables, PPROF_SAMPLE_TYPE, "samples", "count");
	array_for_each(column, &job->profile->classes) {
		const struct event *event = column->event;
		const char *name = event->full_name;
		put_value_type(tables, PPROF_SAMPLE_TYPE, name, event->stored.weight_unit);
		if (column != job->profile->classes.items)
			continue;
		put_value_type(tables, PPROF_PERIOD_TYPE, name, event->stored.weight_unit);
		protobuf_put_number(&tables->pending, PPROF_PERIOD, event_period(event));
		protobuf_put_number(&tables->pending, PPROF_DEFAULT_SAMPLE_TYPE,
				    pprof_string(tables, name));
	}
}

static void put_samples(struct collector *collector)
{
	struct pprof_tables *tables = &collector->tables;
	const struct profile *profile = tables->job->profile;
	AUTO(buffer_deinit) struct buffer body = {0};
	AUTO(buffer_deinit) struct buffer list = {0};
	for (size_t row = 0; row < collector->samples.keys.count && !tables->write_errno; row++) {
		uint64_t key = collector->samples.keys.items[row];
		uint32_t node = (uint32_t)key;
		for (; node >= OPA_UNWIND_COUNT; node = profile->nodes.items[node].parent)
			buffer_put_varint(
				&list, pprof_location(tables, profile->nodes.items[node].location));
		if (opa_stack_is_truncated(node))
			buffer_put_varint(&list, pprof_truncation(tables));
		protobuf_put_body(&body, SAMPLE_LOCATIONS, &list);

		const struct cost *cost = tally_costs(&collector->samples, row);
		const struct label_set *label_set = &collector->label_sets.items[(key >> 32) - 1];
		buffer_put_varint(&list, cost_count(*cost));
		array_for_each(column, &profile->classes)
			buffer_put_varint(&list,
					  column->event == label_set->event ? cost->weight : 0);
		protobuf_put_body(&body, SAMPLE_VALUES, &list);

		const struct interned *labels = &collector->labels.keys.items[label_set->labels];
		buffer_put_bytes(&body, labels->bytes, labels->size);
		pprof_put(tables, PPROF_SAMPLE, &body);
	}
}

static void put_times(struct collector *collector)
{
	struct pprof_tables *tables = &collector->tables;
	const struct selection *selection = &tables->job->symbolizer->query->specification.current;
	const struct span *spans =
		selection_has_time(selection) ? collector->sampled : collector->recorded;
	const struct span *span = &spans[spans[1].is_set];
	protobuf_put_number(&tables->pending, PPROF_TIME, spans[1].first);
	protobuf_put_number(&tables->pending, PPROF_DURATION, span->last - span->first);
}

/* The file travels, and what was said on stderr does not. */
static void put_comments(struct pprof_tables *tables)
{
	array_for_each(note, &tables->job->symbolizer->query->notes.lines.keys)
		protobuf_put_number(
			&tables->pending, PPROF_COMMENT,
			pprof_stored_string(
				tables, sharing_note(tables->job->symbolizer->query, note->bytes)));
}

static const struct image *busiest_program(const struct collector *collector)
{
	const struct tally *programs = &collector->programs;
	size_t busiest = 0;
	for (size_t row = 1; row < programs->keys.count; row++)
		if (tally_costs(programs, row)->samples > tally_costs(programs, busiest)->samples)
			busiest = row;
	const struct profile *profile = collector->tables.job->profile;
	return programs->keys.count ? profile->images.items[programs->keys.items[busiest]] : NULL;
}

struct error *pprof_write(const struct export_job *job)
{
	AUTO(collector_deinit)
	struct collector collector = {.samples.width = 1, .programs.width = 1};
	TRY(pprof_tables_init(&collector.tables, job));
	TRY(sharing_replay(job->loader, job->view,
			   &(struct replay){.on_sample = count_sample,
					    .listener.on_recording = on_recording,
					    .listener.context = &collector,
					    .on_archive_end = end_archive}));
	put_types(&collector.tables);
	put_samples(&collector);
	put_times(&collector);
	put_comments(&collector.tables);
	return pprof_tables_finish(&collector.tables, busiest_program(&collector));
}
