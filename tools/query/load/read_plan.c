#include "tools/query/load/read_plan.h"

#include "format/archive/segment_index.h"
#include "format/archive/types.h"
#include "tools/query/model/profile.h"
#include "tools/query/spec/options.h"
#include "tools/query/spec/selection.h"
#include "tools/query/spec/spans.h"

/* Handing over a smaller segment would cost more than decoding it. */
enum {
	LEAST_HANDED_OVER = 4096
};

static bool totals_suffice(const struct run_index *index, const struct sample_filter *filter)
{
	static const enum tag by_task[] = {TAG_CPU,   TAG_TGID,   TAG_TID,
					   TAG_COMM,  TAG_THREAD, TAG_STATE,
					   TAG_IMAGE, TAG_NONE,   TAG_IMAGE_EXCLUDE};
	const unsigned flat = NEED_NO_VARIANCES | NEED_NO_ADDRESSES;
	bool suffice =
		(filter->needs & ~(unsigned)NEED_SYMBOLS) == flat && !filter->query->separated;
	for (size_t i = 0; i < COUNT_OF(by_task); i++)
		suffice &= !filter->selection->texts[by_task[i]].count &&
			   !filter->selection->numbers[by_task[i]].count;
	array_for_each(recording, &index->recordings)
		suffice &= recording->distinct_copies < 2;
	return suffice;
}

static enum segment_use use_of(const struct input_segment *segment,
			       const struct selection *selection, bool may_total)
{
	may_total &= !(segment->default_split & (OPA_SPLIT_THREADS | OPA_SPLIT_CPUS));
	if (!selection_has_time(selection))
		return may_total ? SEGMENT_TOTALLED : SEGMENT_WHOLE;
	if (!segment->place.index_offset)
		return SEGMENT_WHOLE;
	AUTO(span_list_deinit) struct span_list selected = {0};
	AUTO(span_list_deinit) struct span_list inside = {0};
	spans_add_selected(&selected, selection,
			   &(struct opa_recording){.start_unix_ns = segment->start_unix_ns,
						   .series_offset_ns = segment->series_offset_ns});
	spans_join(&selected);
	const struct opa_index *index = &segment->place.index;
	spans_add_inside(&inside, (struct opa_span){index->first_ns, index->end_ns}, &selected);
	if (!inside.count)
		return SEGMENT_SKIPPED;
	return may_total && spans_join(&inside) == index->end_ns - index->first_ns
		       ? SEGMENT_TOTALLED
		       : SEGMENT_WHOLE;
}

void read_plan_make(struct read_plan *plan, const struct input_list *inputs,
		    const struct run_index *index, const struct sample_filter *filter)
{
	bool may_total = totals_suffice(index, filter);
	array_for_each(input, inputs) {
		array_for_each(segment, &input->segments) {
			const struct segment_job job = {
				input->path, (size_t)(input - inputs->items), segment->place,
				use_of(segment, filter->selection, may_total),
				sample_filter_merges_leaves(filter)};
			if (job.use == SEGMENT_SKIPPED ||
			    job.place.end_offset - job.place.offset >= LEAST_HANDED_OVER)
				array_push(plan, job);
		}
	}
	if (plan->count == 1 && plan->items[0].use == SEGMENT_WHOLE)
		plan->count = 0;
}
