/* When whole CPUs are sampled for the sake of short tasks, and when they are left to sleep. */
#include "record/capture/short_tasks.h"
#include "record/os/host.h"
#include "tests/unit/support.h"

#define SECOND UINT64_C(1000000000)

static struct program_state shared;
static const struct event_set_list no_sets;

static struct short_tasks fresh(void)
{
	shared.has_short_tasks = false;
	return (struct short_tasks){.sets = &no_sets, .state = &shared, .event_count = 1};
}

/* Tasks that each get that many samples, and ended that long ago. Returns whether it is then on. */
static bool after_tasks(struct short_tasks *tasks, int count, int samples, uint64_t age_ns)
{
	const struct source source = short_tasks_source(tasks);
	struct perf_record record = {.time_ns = host_time_ns(CLOCK_MONOTONIC) - age_ns};
	for (int task = 0; task < count; task++) {
		for (int i = 0; i <= samples; i++) {
			record.kind = i < samples ? RECORDED_SAMPLE : RECORDED_EXIT;
			source.ops->complete(tasks, &record);
		}
	}
	source.ops->read(tasks, NULL);
	return shared.has_short_tasks;
}

static void it_is_on_only_while_exits_would_cost_a_percent(void **state)
{
	(void)state;
	struct short_tasks tasks = fresh();
	assert_false(after_tasks(&tasks, 1000, 60, 0));
	assert_true(after_tasks(&tasks, 100, 30, 0));
	assert_false(after_tasks(&tasks, 1, 2000, 0));
	tasks = fresh();
	assert_false(after_tasks(&tasks, 3, 0, 0));
	assert_true(after_tasks(&tasks, 1, 0, 0));
}

static void a_quiet_target_lets_cpus_sleep_unless_its_tasks_keep_coming(void **state)
{
	(void)state;
	struct short_tasks tasks = fresh();
	assert_false(after_tasks(&tasks, 100, 0, 5 * SECOND));
	int missed = 0;
	for (int i = 0; i < 100; i++)
		missed += !after_tasks(&tasks, 1, 0, 5 * SECOND);
	assert_in_range(missed, 1, 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_is_on_only_while_exits_would_cost_a_percent),
		cmocka_unit_test(a_quiet_target_lets_cpus_sleep_unless_its_tasks_keep_coming),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
