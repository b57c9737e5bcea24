#include "record/perf_map_poll.h"

#include "record/host.h"

enum {
	POLL_INTERVAL_NS = 50 * 1000 * 1000,
	/* A runtime that keeps a map starts it about when it first maps code. */
	MAP_EXPECTED_NS = 1000 * 1000 * 1000,
};

/* Whether it wants another poll soon. */
static bool poll_runtime(struct runtime *runtime, uint64_t now_ns)
{
	bool is_expected = !runtime->hotspot && now_ns < runtime->target.seen_ns + MAP_EXPECTED_NS;
	if (is_expected)
		runtime_look_for_perf_map(runtime, false);
	return late_names_poll(&runtime->names) || is_expected;
}

uint64_t perf_maps_poll(struct tasks *tasks)
{
	uint64_t *next_ns = &tasks->runtime_context.next_poll_ns;
	uint64_t now_ns = host_time_ns(CLOCK_MONOTONIC);
	if (now_ns < *next_ns)
		return *next_ns;
	bool goes_on = false;
	struct process *process;
	LIST_FOREACH(process, &tasks->processes, link)
		if (process->runtime && !process->has_ended)
			goes_on |= poll_runtime(process->runtime, now_ns);
	return *next_ns = goes_on ? now_ns + POLL_INTERVAL_NS : UINT64_MAX;
}
