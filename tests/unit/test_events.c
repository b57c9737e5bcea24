/* Event specifications on invented machines, and the arithmetic and layout of counts. */
#include <errno.h>

#include "record/events/generic.h"
#include "record/events/model.h"
#include "record/events/spec.h"
#include "record/ocount/report.h"
#include "tests/unit/invented_sysfs.h"

static const char *const sysfs_files[][2] = {
	{"plain/cpu/type", "4"},
	{"plain/cpu/cpus", "0-3"},
	{"plain/cpu/format/event", "config:0-7,32-35"},
	{"plain/cpu/format/umask", "config:8-15"},
	{"plain/cpu/format/inv", "config:23"},
	{"plain/cpu/format/ldlat", "config1:0-15"},
	{"plain/cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"},
	{"plain/power/type", "21"},
	{"plain/power/cpumask", "0,2"},
	{"hybrid/cpu_atom/type", "10"},
	{"hybrid/cpu_atom/cpus", "4-5,7"},
	{"hybrid/cpu_core/type", "4"},
	{"hybrid/cpu_core/cpus", "0-3"},
};

static char *sysfs;
static struct arena arena;

static int create_machines(void **state)
{
	(void)state;
	sysfs = invented_sysfs_create(sysfs_files, COUNT_OF(sysfs_files));
	model_pretend("skl");
	return 0;
}

static int remove_machines(void **state)
{
	(void)state;
	arena_deinit(&arena);
	invented_sysfs_destroy(sysfs);
	return 0;
}

static struct error *parse(const char *machine, const char *text, enum event_use use,
			   struct event *last_ret)
{
	AUTO_FREE char *directory = mem_printf("%s/%s", sysfs, machine);
	struct event_list list = {0};
	struct error *error = events_parse_for(directory, text, use, &arena, &list);
	*last_ret = list.count ? *array_last(&list) : (struct event){0};
	array_deinit(&list);
	return error;
}

static struct event sampled_on(const char *machine, const char *text)
{
	struct event event;
	assert_no_error(parse(machine, text, EVENT_SAMPLED, &event));
	return event;
}

static struct event sampled(const char *text)
{
	return sampled_on("plain", text);
}

static void assert_code(const struct event_code *code, uint32_t type, uint64_t config)
{
	assert_int_equal(code ? code->type : UINT32_MAX, type);
	assert_int_equal(code ? code->config : UINT64_MAX, config);
}

static void assert_refused(const char *text, const char *words)
{
	struct event event;
	struct error *error = parse("plain", text, EVENT_SAMPLED, &event);
	if (!error || !strstr(error->message, words))
		fail_msg("%s gave: %s", text, error ? error->message : "no error");
	error_destroy(error);
}

static void names_give_the_codes_of_the_kernel(void **state)
{
	(void)state;
	static const struct {
		const char *text, *name;
		uint32_t type;
		uint64_t config;
	} cases[] = {
		{"CPU_CLK_UNHALTED:100000:0:1:1", "CPU_CLK_UNHALTED", 0, 0},
		{"cpu_clk_unhalted:100000:ref_tsc", "cpu_clk_unhalted", 0, 9},
		{"CYCLES", "CYCLES", 0, 0},
		{"Cpu-Cycles", "cycles", 0, 0},
		{"RETIRED_INSTRUCTIONS:50000", "RETIRED_INSTRUCTIONS", 0, 1},
		{"LLC_MISSES:6000:0x41", "LLC_MISSES", 0, 3},
		{"longest_lat_cache:6000:79", "longest_lat_cache", 0, 2},
		{"PM_BR_MPRED_CMPL_GRP12", "PM_BR_MPRED_CMPL_GRP12", 0, 5},
		{"cycles , cs ", "context-switches", 1, 3},
		{"l1-dcache-load-misses", "L1-dcache-load-misses", 3, 0x10000},
		{"dTLB-stores", "dTLB-stores", 3, 0x103},
		{"r1a8:1000", "r1a8", 4, 0x1a8},
		{"cs,cpu/event=0x1c2,umask=3,inv/:1000", "cpu/event=0x1c2,umask=3,inv/", 4,
		 0x1008003c2},
		{"cpu/mem-loads,umask=2/u", "cpu/mem-loads,umask=2/", 4, 0x2cd},
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct event event = sampled(cases[i].text);
		assert_string_equal(event.stored.name, cases[i].name);
		assert_int_equal(event.code_count, 1);
		assert_code(event_code_on(&event, 1), cases[i].type, cases[i].config);
		assert_null(event.remark);
	}
	assert_int_equal(sampled("cpu/mem-loads/").codes->config1, 3);
	assert_string_equal(sampled("task-clock").stored.weight_unit, OPA_TIME_UNIT);
	for (const struct oprofile_name *row = oprofile_names; row->name; row++)
		assert_non_null(generic_event_find(row->generic_name));
}

static void fields_say_the_period_and_the_modes(void **state)
{
	(void)state;
	static const struct {
		const char *text;
		enum event_use use;
		bool excludes_kernel, excludes_user, insists;
		uint64_t period;
	} cases[] = {
		{"cycles", EVENT_SAMPLED, false, false, false, 0},
		{"cycles:0x100:0", EVENT_SAMPLED, false, false, false, 256},
		{"cycles:010:0:1", EVENT_SAMPLED, false, false, true, 10},
		{"cycles:7:0:0:1", EVENT_SAMPLED, true, false, false, 7},
		{"cycles:7:u", EVENT_SAMPLED, true, false, false, 7},
		{"cpu-clock:10000:k", EVENT_SAMPLED, false, true, true, 10000},
		{"cycles:0:1:0", EVENT_COUNTED, false, true, true, 0},
		{"cycles:uk", EVENT_COUNTED, false, false, true, 0},
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct event event;
		struct perf_event_attr attr = {0};
		assert_no_error(parse("plain", cases[i].text, cases[i].use, &event));
		event_fill_attr(&event, event.codes, &attr);
		assert_int_equal(event.stored.period, cases[i].period);
		assert_int_equal(attr.exclude_kernel, cases[i].excludes_kernel);
		assert_int_equal(attr.exclude_user, cases[i].excludes_user);
		assert_int_equal(event.insists_on_kernel, cases[i].insists);
	}
}

static void mistakes_are_named(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{"NO_SUCH_THING:1000", "Cannot find event NO_SUCH_THING; ophelp"},
		{"page_faults", "did you mean page-faults?"},
		{"cycles:0", "Invalid count for event cycles"},
		{"cycles:1e6", "Invalid count for event cycles"},
		{"cycles:0x8000000000000000", "Invalid count for event cycles"},
		{"cpu-clock:9999", "Count 9999 for event cpu-clock is below the minimum 10000"},
		{"cycles:1000:1", "Invalid unit mask 1"},
		{"LLC_MISSES:1000:0x21", "Invalid unit mask 0x21"},
		{"cycles:1000:0:2", "are 0 or 1, not 2"},
		{"cycles:1000:0:0:0", "counts nothing"},
		{"cycles:1000:0:1:1:1", "too many parts"},
		{"cycles:pp", "only u and k"},
		{"cycles,", "has no name"},
		{"cycles,cpu-cycles", "given twice"},
		{"cpu/umask=0x100/", "does not fit"},
		{"cpu/colour=1/", "no event or term \"colour\""},
		{"cpu/event=1", "PMU/NAME/"},
		{"gpu/event=1/", "no PMU called gpu"},
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_refused(cases[i][0], cases[i][1]);
	const char *list = "r0";
	for (int i = 1; i < EVENTS_MAX; i++)
		list = arena_take(&arena, mem_printf("%s,r%x", list, i));
	assert_code(sampled(list).codes, PERF_TYPE_RAW, EVENTS_MAX - 1);
	assert_refused(arena_take(&arena, mem_printf("%s,cs", list)), "too many events");
}

static void a_stand_in_is_announced(void **state)
{
	(void)state;
	struct event event = sampled("L2D_CACHE_REFILL");
	assert_code(event.codes, PERF_TYPE_HW_CACHE, 0x10002);
	assert_non_null(strstr(event.remark ? event.remark : "", "counted as LLC-load-misses"));
}

static void each_type_of_core_gets_its_own_code(void **state)
{
	(void)state;
	struct event event = sampled_on("hybrid", "INST_RETIRED");
	assert_code(event_code_on(&event, 3), PERF_TYPE_HARDWARE, 0x400000001);
	assert_code(event_code_on(&event, 7), PERF_TYPE_HARDWARE, 0xa00000001);
	assert_null(event_code_on(&event, 6));
	event = sampled_on("hybrid", "r3c");
	assert_code(event_code_on(&event, 0), 4, 0x3c);
	assert_code(event_code_on(&event, 4), 10, 0x3c);
	event = sampled_on("hybrid", "cpu_atom/cycles/");
	assert_null(event_code_on(&event, 0));
	assert_code(event_code_on(&event, 4), PERF_TYPE_HARDWARE, 0xa00000000);
	assert_int_equal(sampled_on("hybrid", "page-faults").code_count, 1);
}

static void a_shared_pmu_is_read_on_one_cpu_of_each_package(void **state)
{
	(void)state;
	struct event event = sampled("power/config=2/");
	assert_code(event_code_on(&event, 2), 21, 2);
	assert_null(event_code_on(&event, 1));
}

/* The codes are Skylake's: the mask in the second byte, the event in the first. */
static void libpfm_adds_names_and_masks(void **state)
{
	(void)state;
	if (!model_pretend("skl"))
		skip();
	static const struct {
		const char *text;
		uint64_t config;
	} cases[] = {
		{"br_inst_retired:1000:near_call", 0x02c4},
		{"BR_INST_RETIRED:1000:0x08", 0x08c4},
		{"l2_rqsts.miss:1000", 0x3f24},
		{"skl::L2_RQSTS:1000:MISS:0:1", 0x3f24},
		{"CPU_CLK_UNHALTED:1000:2", 0x023c},
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct event event = sampled(cases[i].text);
		assert_code(event.codes, PERF_TYPE_RAW, cases[i].config);
		assert_int_equal(event.stored.unit_mask, cases[i].config >> 8);
	}
	assert_refused("CYCLE_ACTIVITY:1000", "needs a unit mask");
	assert_refused("L2_RQSTS:1000:nothing", "Invalid unit mask nothing");
	assert_refused("BACLEARS:1000:0x81", "Invalid unit mask 0x81");
	struct event event = sampled_on("hybrid", "BACLEARS");
	assert_null(event_code_on(&event, 4));
	assert_non_null(strstr(event.remark ? event.remark : "", "only some"));
}

static void only_refusals_of_the_event_are_blamed_on_it(void **state)
{
	(void)state;
	struct event event = sampled("LLC_MISSES");
	assert_null(event_unsupported(&event, EACCES));
	assert_null(event_unsupported(&event, EMFILE));
	struct error *error = event_unsupported(&event, ENOENT);
	assert_non_null(strstr(error->message, "cannot count LLC_MISSES"));
	error_destroy(error);
}

static void each_counter_is_scaled_at_its_own_rate(void **state)
{
	(void)state;
	struct tally tally = {0};
	tally_add(&tally, (struct reading){1000, 100, 25});
	tally_add(&tally, (struct reading){10, 100, 100});
	assert_int_equal(tally_estimate(&tally), 4010);
	assert_float_equal(tally_percent_counted(&tally), 62.5, 0.001);
	tally_add(&tally, (struct reading){0, 200, 0});
	assert_int_equal(tally_estimate(&tally), 8020);

	struct tally large = {0};
	tally_add(&large, (struct reading){1ULL << 60, 1ULL << 50, 1ULL << 49});
	assert_int_equal(tally_estimate(&large), 1ULL << 61);
	tally_add(&large, (struct reading){1ULL << 60, 1000, 1});
	assert_int_equal(tally_estimate(&large), UINT64_MAX);
}

static void time_on_the_other_type_of_core_is_not_multiplexing(void **state)
{
	(void)state;
	struct reading whole = {0};
	reading_join(&whole, (struct reading){900, 100, 30});
	reading_join(&whole, (struct reading){700, 100, 70});
	struct tally tally = {0};
	tally_add(&tally, whole);
	assert_int_equal(tally_estimate(&tally), 1600);
	assert_float_equal(tally_percent_counted(&tally), 100, 0.001);
}

static void add_row(struct count_report *report, const char *label, struct reading reading)
{
	struct count_row row = {.label = label, .id = (uint32_t)report->rows.count};
	tally_add(&row.tally, reading);
	array_push(&report->rows, row);
}

static const char *printed(void (*print)(const struct count_report *, FILE *),
			   const struct count_report *report)
{
	char *text;
	size_t size;
	FILE *out = mem_check(open_memstream(&text, &size));
	print(report, out);
	fclose(out);
	return arena_take(&arena, text);
}

static void the_table_has_the_layout_of_oprofile(void **state)
{
	(void)state;
	struct count_report report = {.subject = "/srv/app/demo", .duration_ns = 1490000000};
	add_row(&report, "CPU_CLK_UNHALTED", (struct reading){920148661, 1000, 995});
	assert_string_equal(printed(count_report_print_table, &report),
			    "\nEvents were actively counted for 1.5 seconds.\n"
			    "Event counts (actual) for /srv/app/demo:\n"
			    "\tEvent                    Count                    % time counted\n"
			    "\tCPU_CLK_UNHALTED         920,148,661              99.50\n");
	report.duration_ns = 331453279;
	assert_non_null(strstr(printed(count_report_print_table, &report), " 331453279 nanos"));
	report.duration_ns = 179960000000;
	assert_non_null(
		strstr(printed(count_report_print_table, &report), " 3 minutes and 0.0 seconds."));
	array_deinit(&report.rows);
}

static void multiplexed_counts_are_scaled_and_unknown_ones_are_not_zero(void **state)
{
	(void)state;
	struct count_report report = {
		.subject = "it", .id_heading = "CPU", .unix_time_ns = 1798198185020000000};
	add_row(&report, "a", (struct reading){250, 1000, 250});
	add_row(&report, "b", (struct reading){0, 1000, 0});
	add_row(&report, "c,d", (struct reading){0, 0, 0});
	assert_string_equal(printed(count_report_print_table, &report),
			    "\nCurrent time (seconds since epoch): 1798198185.0\n"
			    "Event counts (scaled) for it:\n"
			    "\tEvent       CPU       Count                    % time counted\n"
			    "\ta           0         1,000                    25.00\n"
			    "\tb           1         not counted              0.00\n"
			    "\tc,d         2         0                        100.00\n");
	assert_string_equal(
		printed(count_report_print_brief, &report),
		"\nt:1798198185\n0,a,1000,25.00\n1,b,not counted,0.00\n2,\"c,d\",0,100.00\n");
	array_deinit(&report.rows);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_give_the_codes_of_the_kernel),
		cmocka_unit_test(fields_say_the_period_and_the_modes),
		cmocka_unit_test(mistakes_are_named),
		cmocka_unit_test(a_stand_in_is_announced),
		cmocka_unit_test(each_type_of_core_gets_its_own_code),
		cmocka_unit_test(a_shared_pmu_is_read_on_one_cpu_of_each_package),
		cmocka_unit_test(libpfm_adds_names_and_masks),
		cmocka_unit_test(only_refusals_of_the_event_are_blamed_on_it),
		cmocka_unit_test(each_counter_is_scaled_at_its_own_rate),
		cmocka_unit_test(time_on_the_other_type_of_core_is_not_multiplexing),
		cmocka_unit_test(the_table_has_the_layout_of_oprofile),
		cmocka_unit_test(multiplexed_counts_are_scaled_and_unknown_ones_are_not_zero),
	};
	return cmocka_run_group_tests(tests, create_machines, remove_machines);
}
