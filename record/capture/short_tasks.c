#include "record/capture/short_tasks.h"

#include <sys/param.h>

#include "format/base/sorter.h"
#include "record/capture/period_changes.h"
#include "record/os/host.h"
#include "record/stream/perf_record.h"

enum {
	/*
	 * Each task leaves half a period unsampled on average, which is 1% of twice this. It counts
	 * at the fork and at the exit, as a recording may see only one of them.
	 */
	SAMPLES_OWED = 25,
	DEBT_TO_START = 6 * SAMPLES_OWED,
	MOST_DEBT = 40 * SAMPLES_OWED,
	COUNTING_NS = 20 * 1000 * 1000,
};

/* How long CPUs are kept awake after the last of those. It doubles each time that this was too
 * short. */
#define LEAST_PATIENCE_NS UINT64_C(1000000000)
#define MOST_PATIENCE_NS (32 * LEAST_PATIENCE_NS)

/* The program looks at the flag, so that no time is sampled twice or not at all. */
static void switch_to(struct short_tasks *tasks, bool is_on)
{
	if (is_on == tasks->is_on || tasks->is_stopped || (!is_on && tasks->busy_until_ns))
		return;
	tasks->is_on = is_on;
	if (!is_on)
		__atomic_store_n(&tasks->state->has_short_tasks, false, __ATOMIC_RELAXED);
	array_for_each(set, tasks->sets)
		if ((*set)->role == ROLE_SHORT_TASKS)
			event_set_enable(*set, is_on);
		else if ((*set)->role == ROLE_SAMPLING && tasks->busy_switches)
			event_set_enable(*set, !is_on);
	__atomic_store_n(&tasks->state->has_short_tasks, is_on, __ATOMIC_RELAXED);
}

/* Another event may give many more samples, which say nothing of this one's. */
static bool pays_debt(const struct short_tasks *tasks, const struct perf_record *record)
{
	if (record->kind != RECORDED_SAMPLE || !tasks->debt)
		return false;
	array_for_each(set, tasks->sets)
		if ((*set)->role == ROLE_SHORT_TASKS)
			return (*set)->event == record->event;
	return false;
}

static struct perf_record *observe(void *state, struct perf_record *record)
{
	struct short_tasks *tasks = state;
	if (pays_debt(tasks, record) && !--tasks->debt) {
		tasks->patience_ns = 0;
		switch_to(tasks, false);
	}
	tasks->switches +=
		record->kind == RECORDED_SWITCH && record->context_switch.kind == SWITCHED_IN;
	if (record->kind != RECORDED_FORK && record->kind != RECORDED_EXIT)
		return record;
	tasks->last_task_ns = record->time_ns;
	tasks->debt = MIN(tasks->debt + SAMPLES_OWED, MOST_DEBT);
	if (!tasks->is_on && tasks->debt > DEBT_TO_START) {
		tasks->patience_ns =
			MIN(MAX(2 * tasks->patience_ns, LEAST_PATIENCE_NS), MOST_PATIENCE_NS);
		switch_to(tasks, true);
	}
	return record;
}

static void judge_switches(struct short_tasks *tasks, uint64_t now_ns)
{
	uint64_t length_ns = now_ns - tasks->counted_from_ns;
	if (!tasks->busy_switches || length_ns < COUNTING_NS)
		return;
	if (tasks->switches * tasks->interval_ns > tasks->busy_switches * length_ns) {
		tasks->busy_until_ns = now_ns + LEAST_PATIENCE_NS;
		switch_to(tasks, true);
	} else if (now_ns > tasks->busy_until_ns) {
		tasks->busy_until_ns = 0;
	}
	tasks->switches = 0;
	tasks->counted_from_ns = now_ns;
}

static void pass_time(void *state, struct sorter *sorter)
{
	(void)sorter;
	struct short_tasks *tasks = state;
	uint64_t now_ns = host_time_ns(CLOCK_MONOTONIC);
	judge_switches(tasks, now_ns);
	if (now_ns > tasks->last_task_ns + tasks->patience_ns)
		switch_to(tasks, false);
	if (tasks->is_on &&
	    now_ns > tasks->varied_ns + SAMPLES_AT_ONE_PERIOD * tasks->interval_ns) {
		tasks->varied_ns = now_ns;
		array_for_each(set, tasks->sets)
			if ((*set)->role == ROLE_SHORT_TASKS)
				period_change(*set);
	}
}

struct source short_tasks_source(struct short_tasks *tasks)
{
	static const struct source_ops ops = {.read = pass_time, .complete = observe};
	return (struct source){.kind = SOURCE_SUPPLEMENT, .ops = &ops, .state = tasks, .fd = -1};
}
