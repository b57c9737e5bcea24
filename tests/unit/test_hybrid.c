/* ocount's counters on an invented hybrid CPU, with an invented kernel. */

#include "record/events/spec.h"
#include "record/ocount/counters.h"
#include "tests/unit/invented_sysfs.h"
#include "tests/unit/support.h"

enum {
	CORE_TYPE = 4,
	ATOM_TYPE = 10,
	FIRST_ATOM_CPU = 2,
	CPUS = 4,
	/* Events in each nanosecond. */
	CORE_RATE = 3,
	ATOM_RATE = 1,
	ENERGY_COUNT = 5000000,
};

static const char *const files[][2] = {
	{"cpu_core/type", "4"},
	{"cpu_core/cpus", "0-1"},
	{"cpu_core/format/event", "config:0-7"},
	{"cpu_atom/type", "10"},
	{"cpu_atom/cpus", "2-3"},
	{"power/type", "21"},
	{"power/cpumask", "0"},
	{"power/format/event", "config:0-7"},
	{"power/events/pkg", "event=2"},
	{"power/events/pkg.scale", "2.5e-4"},
	{"power/events/pkg.unit", "Joules"},
	{"power/events/tiny", "event=3"},
	{"power/events/tiny.scale", "2.5e-10"},
	{"power/events/odd", "event=4"},
	{"power/events/odd.scale", "much"},
};

static char *sysfs;

/* Where the task runs, and for how much of that time an event has a counter. */
static struct {
	uint64_t ns_on_cpu[CPUS];
	uint64_t core_percent, atom_percent;
} kernel;

/* As in Linux, a task's event is enabled wherever the task runs. */
static struct reading reading_for(const struct perf_event_attr *attr, int only_cpu)
{
	uint64_t pmu = attr->type == PERF_TYPE_HARDWARE ? attr->config >> 32 : attr->type;
	if (pmu > ATOM_TYPE)
		return (struct reading){ENERGY_COUNT, 1000, 1000};
	struct reading reading = {0};
	for (int cpu = 0; cpu < CPUS; cpu++) {
		bool is_atom = cpu >= FIRST_ATOM_CPU;
		uint64_t ns = kernel.ns_on_cpu[cpu];
		reading.enabled_ns += ns;
		if (pmu == PERF_TYPE_SOFTWARE)
			ns = only_cpu < 0 || only_cpu == cpu ? ns : 0;
		else if (pmu == (is_atom ? ATOM_TYPE : CORE_TYPE))
			ns = ns * (is_atom ? kernel.atom_percent : kernel.core_percent) / 100;
		else
			ns = 0;
		reading.running_ns += ns;
		reading.count += ns * (pmu == CORE_TYPE ? CORE_RATE : ATOM_RATE);
	}
	return reading;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
int __wrap_event_open(const struct perf_event_attr *attr, int target, int cpu, unsigned long flags);

int __wrap_event_open(const struct perf_event_attr *attr, int target, int cpu, unsigned long flags)
{
	(void)target, (void)flags;
	int ends[2];
	const struct reading reading = reading_for(attr, cpu);
	assert_int_equal(pipe(ends), 0);
	assert_int_equal(write(ends[1], &reading, sizeof(reading)), sizeof(reading));
	close(ends[1]);
	return ends[0];
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void assert_printed(void (*print)(const struct count_report *, FILE *), const char *specs,
			   enum counter_scope target, const char *expected)
{
	AUTO(arena_deinit) struct arena arena = {0};
	struct event_list events = {0};
	assert_no_error(events_parse_for(sysfs, specs, EVENT_COUNTED, &arena, &events));
	AUTO(counters_deinit) struct counters counters = {.events = &events};
	const struct event *refused;
	assert_int_equal(counters_add(&counters, target, 0, &refused), 0);
	if (target == COUNTER_ON_THREAD)
		assert_int_equal(counters_add(&counters, target, 1, &refused), 0);
	struct count_report report = {.subject = "it"};
	assert_no_error(counters_read(&counters, false, &report.rows));
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = mem_check(open_memstream(&text, &size));
	print(&report, out);
	fclose(out);
	if (!strstr(text, expected))
		fail_msg("%s gave: %s", specs, text);
	array_deinit(&report.rows);
	array_deinit(&events);
}

static void assert_counts(const char *specs, const char *expected)
{
	assert_printed(count_report_print_brief, specs, COUNTER_ON_COMMAND, expected);
}

static void run_task(uint64_t core_ns, uint64_t core_percent, uint64_t atom_ns,
		     uint64_t atom_percent)
{
	kernel.ns_on_cpu[0] = kernel.ns_on_cpu[1] = core_ns / 2;
	kernel.ns_on_cpu[FIRST_ATOM_CPU + 1] = atom_ns;
	kernel.core_percent = core_percent;
	kernel.atom_percent = atom_percent;
}

static void time_on_the_other_type_of_core_adds_nothing(void **state)
{
	(void)state;
	run_task(1000, 100, 4000, 100);
	assert_counts("cpu_core/cycles/", "cpu_core/cycles/,3000,100.00\n");
	assert_counts("cpu_core/event=1/", "cpu_core/event=1/,3000,100.00\n");
	assert_counts("cycles", "cycles,7000,100.00\n");
	assert_counts("cpu_atom/cycles/,task-clock", "/,4000,100.00\ntask-clock,5000,100.00\n");
	assert_printed(count_report_print_brief, "cpu_core/cycles/", COUNTER_ON_THREAD,
		       ",6000,100");
	assert_printed(count_report_print_table, "cpu_core/cycles/", COUNTER_ON_COMMAND,
		       "(actual)");
	run_task(0, 100, 4000, 100);
	assert_counts("cpu_core/cycles/", "cpu_core/cycles/,0,100.00\n");
}

static void waiting_for_a_counter_is_scaled_at_each_types_own_rate(void **state)
{
	(void)state;
	run_task(1000, 50, 4000, 100);
	assert_counts("cpu_core/cycles/", "cpu_core/cycles/,3000,50.00\n");
	assert_counts("cycles,instructions", "cycles,7000,90.00\ninstructions,7000,90.00\n");
	run_task(1000, 0, 4000, 100);
	assert_counts("cpu_core/cycles/", "cpu_core/cycles/,not counted,0.00\n");
}

static void a_pmus_scale_and_unit_are_applied(void **state)
{
	(void)state;
	assert_printed(count_report_print_table, "power/pkg/", COUNTER_ON_CPU, " 1,250.00 Joules ");
	assert_printed(count_report_print_brief, "power/pkg/,power/tiny/,power/event=2/",
		       COUNTER_ON_CPU,
		       "pkg/,1250.00,100.00\npower/tiny/,0.001250,100.00\npower/event=2/,5000000,");
	AUTO(arena_deinit) struct arena arena = {0};
	struct error *error = events_parse_for(sysfs, "power/odd/", EVENT_COUNTED, &arena,
					       &(struct event_list){0});
	assert_non_null(strstr(error ? error->message : "", "odd.scale holds no positive number"));
	error_destroy(error);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(time_on_the_other_type_of_core_adds_nothing),
		cmocka_unit_test(waiting_for_a_counter_is_scaled_at_each_types_own_rate),
		cmocka_unit_test(a_pmus_scale_and_unit_are_applied),
	};
	sysfs = invented_sysfs_create(files, COUNT_OF(files));
	int failures = cmocka_run_group_tests(tests, NULL, NULL);
	invented_sysfs_destroy(sysfs);
	return failures;
}
