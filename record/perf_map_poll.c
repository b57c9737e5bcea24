#include "record/perf_map_poll.h"

#include <sys/param.h>

#include "record/host.h"

enum {
	POLL_INTERVAL_NS = 50 * 1000 * 1000,
	/* While that leaves many samples ambiguous, and for a time after. */
	QUICK_INTERVAL_NS = 1000 * 1000,
	QUICK_FOR_NS = 2000 * 1000 * 1000,
	/* A runtime that keeps a map starts it about when it first maps code. */
	MAP_EXPECTED_NS = 1000 * 1000 * 1000,
};

/* Returns when it wants the next poll. */
static uint64_t poll_runtime(struct runtime *runtime, uint64_t now_ns)
{
	bool is_expected = !runtime->hotspot && now_ns < runtime->target.seen_ns + MAP_EXPECTED_NS;
	if (is_expected)
		runtime_look_for_perf_map(runtime, false);
	if (!late_names_poll(&runtime->names) && !is_expected)
		return UINT64_MAX;
	uint64_t crowded_ns = runtime->names.crowded_ns;
	bool is_crowded = crowded_ns && now_ns < crowded_ns + QUICK_FOR_NS;
	return now_ns + (is_crowded ? QUICK_INTERVAL_NS : POLL_INTERVAL_NS);
}

uint64_t perf_maps_poll(struct tasks *tasks)
{
	uint64_t *next_ns = &tasks->runtime_context.next_poll_ns;
	uint64_t now_ns = host_time_ns(CLOCK_MONOTONIC);
	if (now_ns < *next_ns)
		return *next_ns;
	*next_ns = UINT64_MAX;
	struct process *process;
	LIST_FOREACH(process, &tasks->processes, link) {
		if (process->runtime && !process->has_ended) {
			uint64_t wanted_ns = poll_runtime(process->runtime, now_ns);
			*next_ns = MIN(*next_ns, wanted_ns);
		}
	}
	return *next_ns;
}
