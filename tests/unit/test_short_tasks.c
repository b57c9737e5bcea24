/* When whole CPUs are sampled for the sake of short tasks, and when they are left to sleep. */
#include "record/capture/short_tasks.h"
#include "record/os/host.h"
#include "tests/unit/support.h"

#define SECOND UINT64_C(1000000000)

static struct program_state shared;
static struct event_set on_a_cpu = {.role = ROLE_SHORT_TASKS}, *only_set = &on_a_cpu;
static const struct event_set_list sets = {.items = &only_set, .count = 1};

static struct short_tasks fresh(void)
{
	shared.has_short_tasks = false;
	return (struct short_tasks){.sets = &sets, .state = &shared};
}

/* Tasks that each get that many samples, and ended that long ago. Returns whether it is then on. */
static bool after_tasks(struct short_tasks *tasks, int count, int samples, uint64_t age_ns)
{
	const struct source source = short_tasks_source(tasks);
	struct perf_record record = {.time_ns = host_time_ns(CLOCK_MONOTONIC) - age_ns};
	for (int task = 0; task < count; task++) {
		/* Between the fork and the exit, a second event gives as many samples. */
		for (int i = -1; i <= 2 * samples; i++) {
			record.kind = i < 0             ? RECORDED_FORK
				      : i < 2 * samples ? RECORDED_SAMPLE
							: RECORDED_EXIT;
			record.event = (uint32_t)i % 2;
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
	assert_true(after_tasks(&tasks, 100, 40, 0));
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
