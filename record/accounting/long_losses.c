#include "record/accounting/long_losses.h"

#include <sys/param.h>

#include "format/archive/types.h"

void long_losses_cut(struct long_losses *losses, struct perf_record *record, uint64_t end_ns)
{
	if (record->kind != RECORDED_LOSS || record->loss.kind != OPA_LOST_SAMPLES ||
	    record->loss.until_ns <= end_ns)
		return;
	double part = (double)(record->loss.until_ns - end_ns) /
		      (double)(record->loss.until_ns - MIN(record->time_ns, end_ns));
	struct perf_record rest = *record;
	rest.time_ns = end_ns;
	rest.loss.count = (uint64_t)(part * (double)record->loss.count);
	record->loss.count -= rest.loss.count;
	if (rest.loss.count)
		array_push(losses, rest);
}

void long_losses_apply(struct long_losses *losses, struct pipeline *pipeline, uint64_t end_ns)
{
	struct long_losses due = *losses;
	*losses = (struct long_losses){0};
	array_for_each(record, &due) {
		long_losses_cut(losses, record, end_ns);
		pipeline_apply(pipeline, record);
	}
	array_deinit(&due);
}

void long_losses_advance(struct long_losses *losses, struct pipeline *pipeline, uint32_t event,
			 uint64_t count, uint64_t time_ns)
{
	array_for_each(rest, losses) {
		if (rest->event != event)
			continue;
		struct perf_record early = *rest;
		early.time_ns = time_ns;
		early.loss.count = MIN(count, rest->loss.count);
		rest->loss.count -= early.loss.count;
		count -= early.loss.count;
		pipeline_apply(pipeline, &early);
	}
}
