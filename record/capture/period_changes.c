#include "record/capture/period_changes.h"

#include "format/base/memory.h"
#include "format/base/sorter.h"
#include "record/stream/perf_record.h"

void period_change(struct event_set *set)
{
	/* They are far enough apart that a loop fits only one, and make up for the forfeit. */
	static const uint64_t thousandths[] = {950, 1040, 970, 1020, 930, 1060};
	uint64_t factor = thousandths[set->period_changes++ % COUNT_OF(thousandths)];
	if (set->may_change_period)
		event_set_change_period(set, set->attr.sample_period * factor / 1000);
}

static struct perf_record *count_sample(void *state, struct perf_record *record)
{
	struct cgroup_periods *periods = state;
	if (record->kind == RECORDED_SAMPLE && !record->event && record->cpu >= 0)
		++*array_slot(&periods->samples_by_cpu, (size_t)record->cpu);
	return record;
}

static void change_those_due(void *state, struct sorter *sorter)
{
	(void)sorter;
	struct cgroup_periods *periods = state;
	array_for_each(item, periods->sets) {
		struct event_set *set = *item;
		if (set->role != ROLE_SAMPLING || set->event)
			continue;
		uint32_t *samples = array_slot(&periods->samples_by_cpu, (size_t)set->cpu);
		if (*samples >= SAMPLES_AT_ONE_PERIOD) {
			*samples = 0;
			period_change(set);
		}
	}
}

struct source cgroup_periods_source(struct cgroup_periods *periods)
{
	static const struct source_ops ops = {.read = change_those_due, .complete = count_sample};
	return (struct source){.kind = SOURCE_SUPPLEMENT, .ops = &ops, .state = periods, .fd = -1};
}
