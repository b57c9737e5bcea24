#include "tools/query/load/calendar.h"

#include <sys/param.h>

#include "format/archive/segment.h"
#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "tools/query/spec/when.h"

enum {
	/* Each part's start was read from the wall clock, a moment apart from the steady one. */
	LEAST_GAP_NS = 20 * 1000 * 1000,
	MAX_LISTED = 4,
};

void calendar_deinit(struct calendar *calendar)
{
	array_deinit(&calendar->parts);
	interner_deinit(&calendar->families);
	array_deinit(&calendar->recorded);
}

static void add_part(struct calendar *calendar, const struct opa_recording_summary *summary,
		     uint32_t input)
{
	const struct opa_recording *recording = &summary->recording;
	AUTO(buffer_deinit) struct buffer key = {0};
	buffer_put_string(&key, recording->host);
	buffer_put_string(&key, recording->command);
	const struct dated_part part = {
		{.recording = {.start_unix_ns = recording->start_unix_ns,
			       .series = recording->series,
			       .series_offset_ns = recording->series_offset_ns,
			       .target = recording->target},
		 .duration_ns = summary->duration_ns,
		 .stop = summary->stop},
		intern(&calendar->families, key.items, key.count),
		input,
		recording->start_unix_ns,
		false};
	array_push(&calendar->parts, part);
}

void calendar_add(struct calendar *calendar, const struct opa_recording_summary *summary,
		  const struct selection *selection)
{
	if (!selection->clock && summary->recording.series && summary->recording.start_unix_ns)
		add_part(calendar, summary, 0);
}

enum effort {
	BY_ITS_ENDS,
	BY_SKIMMING,
	BY_READING
};

/* NULL unless that is enough to tell how long each recording lasted. */
static struct opa_reader *date_archive(const char *path, enum effort effort)
{
	struct opa_reader *reader = NULL;
	error_destroy(opa_reader_create(path, &reader));
	if (!reader)
		return NULL;
	bool is_dated = effort != BY_ITS_ENDS || opa_reader_skim_ends(reader);
	if (effort == BY_SKIMMING)
		opa_reader_skim(reader, NULL);
	for (struct opa_read_sample sample;
	     effort == BY_READING && opa_reader_next(reader, &sample);)
		;
	array_for_each(summary, &opa_reader_summary(reader)->recordings)
		is_dated &= effort == BY_READING || (*summary)->duration_ns;
	if (is_dated && opa_reader_summary(reader)->recordings.count)
		return reader;
	opa_reader_destroy(reader);
	return NULL;
}

/* False if its times are not known. */
static bool survey(struct calendar *calendar, const struct input *input,
		   const struct selection *selection)
{
	struct opa_reader *reader = NULL;
	for (enum effort effort = 0;
	     !reader && effort <= (selection->clock ? BY_READING : BY_ITS_ENDS); effort++)
		reader = date_archive(input->path, effort);
	if (!reader)
		return false;
	bool is_dated = true;
	array_for_each(item, &opa_reader_summary(reader)->recordings) {
		const struct opa_recording *recording = &(*item)->recording;
		if (!selection->clock && !recording->series)
			is_dated = false;
		else if (selection_allows_text(selection, TAG_HOST, recording->host))
			add_part(calendar, *item, input->number);
	}
	opa_reader_destroy(reader);
	return is_dated;
}

/* A recording may have a sample at its very end. */
static uint64_t length_of(const struct dated_part *part)
{
	return MIN(part->summary.duration_ns, UINT64_MAX - 1) + 1;
}

static uint64_t end_of(const struct dated_part *part)
{
	return part->start_ns + MIN(length_of(part), UINT64_MAX - part->start_ns);
}

static bool is_selected(const struct dated_part *part, const struct selection *selection)
{
	AUTO(span_list_deinit) struct span_list selected = {0};
	spans_add_selected(&selected, selection, &part->summary.recording);
	array_for_each(span, &selected)
		if (span->start_ns < length_of(part))
			return true;
	return false;
}

/* The first and the last few, with commas between. The caller frees it. */
static char *list_spans(const struct span_list *spans)
{
	struct buffer text = {0};
	for (size_t i = 0; i < spans->count; i++) {
		if (i >= MAX_LISTED / 2 && spans->count - i > MAX_LISTED / 2) {
			buffer_put_text(&text, i == MAX_LISTED / 2 ? ", ..." : "");
			continue;
		}
		buffer_put_text(&text, i ? ", " : "");
		buffer_put_text(&text, clock_text_of(spans->items[i]).text);
	}
	buffer_put_u8(&text, 0);
	return (char *)text.items;
}

void calendar_note_recorded(const struct calendar *calendar, struct notes *notes)
{
	AUTO_FREE char *list = list_spans(&calendar->recorded);
	if (*list)
		notes_add(notes, "the archives cover %s", list);
}

static struct error *resolve(struct calendar *calendar, const struct selection *selection,
			     struct notes *notes)
{
	struct span_list *recorded = &calendar->recorded;
	size_t undated = 0;
	array_for_each(part, &calendar->parts) {
		undated += !part->start_ns;
		if (part->start_ns)
			array_push(recorded, (struct opa_span){part->start_ns, end_of(part)});
	}
	spans_join_near(recorded, LEAST_GAP_NS);
	if (undated && !recorded->count)
		return error_create("since: and until: need to know when a recording began, which "
				    "these archives do not say; use time:");
	if (undated)
		notes_add(notes,
			  "warning: recordings that do not say when they began are left out (%zu)",
			  undated);
	return recorded->count
		       ? clock_range_resolve(selection->clock, recorded->items, recorded->count)
		       : NULL;
}

struct error *calendar_select(struct calendar *calendar, struct input_list *inputs,
			      const struct selection *selection, bool may_drop_parts,
			      struct notes *notes)
{
	if (!selection->clock &&
	    !(may_drop_parts && selection_has_time(selection) && inputs->count > 1))
		return NULL;
	AUTO_FREE bool *is_kept = mem_zeroed(inputs->count, sizeof(*is_kept));
	array_for_each(input, inputs)
		is_kept[input->number] = !survey(calendar, input, selection);
	if (selection->clock)
		TRY(resolve(calendar, selection, notes));
	/* The reader is the one to say what else is wrong. */
	if (!calendar->parts.count)
		return NULL;
	array_for_each(part, &calendar->parts)
		is_kept[part->input] |= is_selected(part, selection);
	size_t kept = 0;
	array_for_each(part, &calendar->parts) {
		part->is_unread = !is_kept[part->input];
		if (part->is_unread || selection->clock)
			calendar->parts.items[kept++] = *part;
	}
	calendar->parts.count = kept;
	kept = 0;
	array_for_each(input, inputs)
		if (is_kept[input->number]) {
			input->number = (uint32_t)kept;
			inputs->items[kept++] = *input;
		}
	inputs->count = kept;
	if (kept || !selection->clock)
		return NULL;
	calendar_note_recorded(calendar, notes);
	return error_create("No sample found: nothing was recorded from %s%s",
			    clock_text_of(selection->clock->resolved).text,
			    selection->numbers[TAG_TIME].count ? " that time: selects too" : "");
}

static int by_family_and_start(const void *left, const void *right)
{
	const struct dated_part *a = left, *b = right;
	return a->family != b->family ? COMPARE(a->family, b->family)
				      : COMPARE(a->start_ns, b->start_ns);
}

/* Within a series the steady clock decides, since the wall clock may be set meanwhile. */
static void order_parts(struct calendar *calendar)
{
	AUTO(map_deinit) struct map origin_by_series = {0};
	array_for_each(part, &calendar->parts) {
		const struct opa_recording *recording = &part->summary.recording;
		if (!recording->series || part->start_ns <= recording->series_offset_ns)
			continue;
		if (!map_get(&origin_by_series, recording->series).number)
			map_put_number(&origin_by_series, recording->series,
				       part->start_ns - recording->series_offset_ns);
		part->start_ns = map_get(&origin_by_series, recording->series).number +
				 recording->series_offset_ns;
	}
	array_sort(&calendar->parts, by_family_and_start);
}

static void add_gap(struct span_list *gaps, const struct dated_part *before, uint64_t end_ns,
		    const struct selection *selection)
{
	AUTO(span_list_deinit) struct span_list selected = {0};
	spans_add_selected(&selected, selection, &before->summary.recording);
	spans_join(&selected);
	size_t first = gaps->count;
	spans_add_inside(gaps, (struct opa_span){length_of(before), end_ns - before->start_ns},
			 &selected);
	for (size_t i = first; i < gaps->count; i++) {
		gaps->items[i].start_ns += before->start_ns;
		gaps->items[i].end_ns += before->start_ns;
	}
}

void calendar_note_selected(struct calendar *calendar, const struct selection *selection,
			    struct notes *notes)
{
	const struct span_list *recorded = &calendar->recorded;
	if (recorded->count && (selection->clock->since.kind || selection->clock->until.kind)) {
		struct opa_span span = selection->clock->resolved;
		span.start_ns = MAX(span.start_ns, recorded->items[0].start_ns);
		span.end_ns = MIN(span.end_ns, array_last(recorded)->end_ns);
		notes_add(notes, "note: the selected time is %s", clock_text_of(span).text);
	}
	order_parts(calendar);
	AUTO(span_list_deinit) struct span_list gaps = {0};
	const struct dated_part *latest = NULL;
	array_for_each(part, &calendar->parts) {
		bool follows = latest && latest->family == part->family && latest->start_ns;
		if (follows && part->start_ns - MIN(part->start_ns, end_of(latest)) > LEAST_GAP_NS)
			add_gap(&gaps, latest, part->start_ns, selection);
		if (!follows || end_of(part) > end_of(latest))
			latest = part;
	}
	double seconds = (double)spans_join(&gaps) / 1e9;
	AUTO_FREE char *list = list_spans(&gaps);
	if (gaps.count)
		notes_add(notes,
			  "note: the series has %zu gap%s, of %.*f s, that no archive covers: %s",
			  gaps.count, gaps.count == 1 ? "" : "s", seconds < 100 ? 2 : 0, seconds,
			  list);
}
