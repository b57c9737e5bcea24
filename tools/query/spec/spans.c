#include "tools/query/spec/spans.h"

#include <sys/param.h>

uint64_t spans_join(struct span_list *spans)
{
	return spans_join_near(spans, 0);
}

uint64_t spans_join_near(struct span_list *spans, uint64_t distance_ns)
{
	array_sort(spans, compare_leading_u64);
	size_t kept = 0;
	array_for_each(span, spans) {
		struct opa_span *last = kept ? &spans->items[kept - 1] : NULL;
		if (last && span->start_ns - MIN(span->start_ns, distance_ns) <= last->end_ns)
			last->end_ns = MAX(last->end_ns, span->end_ns);
		else if (span->start_ns < span->end_ns)
			spans->items[kept++] = *span;
	}
	spans->count = kept;
	uint64_t length_ns = 0;
	array_for_each(span, spans)
		length_ns += span->end_ns - span->start_ns;
	return length_ns;
}

/* Adds what they leave out of the time from 0 to `end_ns`. */
static void add_rest(struct span_list *spans, struct span_list *others, uint64_t end_ns)
{
	spans_join(others);
	spans_add_outside(spans, (struct opa_span){0, end_ns}, others);
}

/* The first that may reach into the span. */
static size_t first_near(const struct span_list *joined, struct opa_span span)
{
	return MAX(array_count_up_to(joined, span.start_ns), 1) - 1;
}

static void add_unless_empty(struct span_list *spans, uint64_t start_ns, uint64_t end_ns)
{
	if (start_ns < end_ns)
		array_push(spans, (struct opa_span){start_ns, end_ns});
}

void spans_add_inside(struct span_list *spans, struct opa_span span, const struct span_list *joined)
{
	for (size_t i = first_near(joined, span);
	     i < joined->count && joined->items[i].start_ns < span.end_ns; i++)
		add_unless_empty(spans, MAX(span.start_ns, joined->items[i].start_ns),
				 MIN(span.end_ns, joined->items[i].end_ns));
}

void spans_add_outside(struct span_list *spans, struct opa_span span,
		       const struct span_list *joined)
{
	for (size_t i = first_near(joined, span);
	     i < joined->count && joined->items[i].start_ns < span.end_ns; i++) {
		add_unless_empty(spans, span.start_ns, joined->items[i].start_ns);
		span.start_ns = MAX(span.start_ns, joined->items[i].end_ns);
	}
	add_unless_empty(spans, span.start_ns, span.end_ns);
}

void spans_add_selected(struct span_list *spans, const struct selection *selection,
			const struct opa_recording *recording)
{
	struct opa_span within = {0, UINT64_MAX};
	if (selection->clock) {
		struct opa_span clock = selection->clock->resolved;
		uint64_t start_ns =
			recording->start_unix_ns ? recording->start_unix_ns : UINT64_MAX;
		within.start_ns = clock.start_ns - MIN(clock.start_ns, start_ns);
		within.end_ns = clock.end_ns - MIN(clock.end_ns, start_ns);
	}
	if (!selection->numbers[TAG_TIME].count)
		add_unless_empty(spans, within.start_ns, within.end_ns);
	uint64_t offset_ns = recording->series_offset_ns;
	array_for_each(range, &selection->numbers[TAG_TIME])
		if (range->last >= offset_ns)
			add_unless_empty(
				spans,
				MAX(MAX(range->first, offset_ns) - offset_ns, within.start_ns),
				MIN(MIN(range->last - offset_ns, UINT64_MAX - 1) + 1,
				    within.end_ns));
}

void spans_add_gaps(struct span_list *spans, const struct opa_recording_summary *summary,
		    const struct selection *selection)
{
	array_for_each(gap, &summary->gaps)
		array_push(spans, *gap);
	AUTO(span_list_deinit) struct span_list selected = {0};
	spans_add_selected(&selected, selection, &summary->recording);
	add_rest(spans, &selected, summary->duration_ns);
}

void spans_add_covered(struct span_list *spans, const struct opa_recording_summary *summary,
		       const struct selection *selection)
{
	AUTO(span_list_deinit) struct span_list gaps = {0};
	spans_add_gaps(&gaps, summary, selection);
	size_t first = spans->count;
	add_rest(spans, &gaps, summary->duration_ns);
	for (size_t i = first; i < spans->count; i++) {
		spans->items[i].start_ns += summary->recording.series_offset_ns;
		spans->items[i].end_ns += summary->recording.series_offset_ns;
	}
}
