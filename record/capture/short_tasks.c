#include "record/capture/short_tasks.h"

#include <sys/param.h>

#include "format/base/sorter.h"
#include "record/os/host.h"
#include "record/stream/perf_record.h"

enum {
	/* A task that ends leaves half a period unsampled on average, which is 1% of these. */
	SAMPLES_FOR_AN_EXIT = 50,
	EXITS_TO_START = 4,
	MOST_EXITS_OWED = 20,
};

/* How long CPUs are kept awake after an exit. It doubles each time that this was too short. */
#define LEAST_PATIENCE_NS UINT64_C(1000000000)
#define MOST_PATIENCE_NS (32 * LEAST_PATIENCE_NS)

/* The program looks at the flag, so that no time is sampled twice or not at all. */
static void switch_to(struct short_tasks *tasks, bool is_on)
{
	if (is_on == tasks->is_on || tasks->is_stopped)
		return;
	tasks->is_on = is_on;
	if (!is_on)
		__atomic_store_n(&tasks->state->has_short_tasks, false, __ATOMIC_RELAXED);
	array_for_each(set, tasks->sets)
		if ((*set)->role == ROLE_SHORT_TASKS)
			event_set_enable(*set, is_on);
	__atomic_store_n(&tasks->state->has_short_tasks, is_on, __ATOMIC_RELAXED);
}

static struct perf_record *observe(void *state, struct perf_record *record)
{
	struct short_tasks *tasks = state;
	uint64_t for_an_exit = SAMPLES_FOR_AN_EXIT * tasks->event_count;
	if (record->kind == RECORDED_SAMPLE && tasks->debt && !--tasks->debt) {
		tasks->patience_ns = 0;
		switch_to(tasks, false);
	}
	if (record->kind != RECORDED_EXIT)
		return record;
	tasks->last_exit_ns = record->time_ns;
	tasks->debt = MIN(tasks->debt + for_an_exit, MOST_EXITS_OWED * for_an_exit);
	if (!tasks->is_on && tasks->debt > (EXITS_TO_START - 1) * for_an_exit) {
		tasks->patience_ns =
			MIN(MAX(2 * tasks->patience_ns, LEAST_PATIENCE_NS), MOST_PATIENCE_NS);
		switch_to(tasks, true);
	}
	return record;
}

static void rest_when_quiet(void *state, struct sorter *sorter)
{
	(void)sorter;
	struct short_tasks *tasks = state;
	if (tasks->is_on &&
	    host_time_ns(CLOCK_MONOTONIC) > tasks->last_exit_ns + tasks->patience_ns)
		switch_to(tasks, false);
}

struct source short_tasks_source(struct short_tasks *tasks)
{
	static const struct source_ops ops = {.read = rest_when_quiet, .complete = observe};
	return (struct source){.kind = SOURCE_SUPPLEMENT, .ops = &ops, .state = tasks, .fd = -1};
}
