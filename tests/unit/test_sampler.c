/* Opening the rings of a machine that is only pretended, with CPUs missing. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>

#include "record/capture/sampler.h"
#include "record/os/host.h"
#include "tests/unit/support.h"

enum {
	GONE_CPU = 2
};

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-*): the linker's --wrap chooses these names */
struct error *__wrap_host_online_cpus(struct id_list *ret);
int __wrap_sched_getaffinity(pid_t pid, size_t size, cpu_set_t *ret);
int __wrap_event_open(const struct perf_event_attr *attr, int target, int cpu, unsigned long flags);
bool __wrap_host_kernel_setting(const char *name, int64_t *ret);
int __wrap_ioctl(void);

int __wrap_ioctl(void)
{
	return 0;
}

bool __wrap_host_kernel_setting(const char *name, int64_t *ret)
{
	*ret = strcmp(name, "perf_event_max_sample_rate") == 0 ? 1000000 : 0;
	return *ret;
}

struct error *__wrap_host_online_cpus(struct id_list *ret)
{
	assert_true(cpu_list_parse("0,2-3,700\n", ret));
	return NULL;
}

int __wrap_sched_getaffinity(pid_t pid, size_t size, cpu_set_t *ret)
{
	(void)pid;
	memset(ret, 0, size);
	CPU_SET(0, ret);
	return 0;
}

int __wrap_event_open(const struct perf_event_attr *attr, int target, int cpu, unsigned long flags)
{
	(void)target, (void)flags;
	errno = cpu == GONE_CPU ? ENODEV : ENOENT;
	return cpu == GONE_CPU || attr->type != PERF_TYPE_SOFTWARE
		       ? -1
		       : open("/dev/zero", O_RDWR | O_CLOEXEC);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-*) */

static bool has_note(const struct notes *notes, const char *words)
{
	array_for_each(line, &notes->lines.keys)
		if (strstr(line->bytes, words))
			return true;
	return false;
}

static void gaps_are_passed_over_and_what_is_missing_is_named(void **state)
{
	(void)state;
	const struct target target = {.kind = TARGET_SYSTEM};
	AUTO(notes_deinit) struct notes notes = {0};
	AUTO(sampler_deinit) struct sampler sampler;
	assert_no_error(
		sampler_init(&sampler, &(struct sampler_request){.target = &target}, &notes));
	static const int expected[] = {0, 0, 3, 3, 700, 700};
	assert_int_equal(sampler.rings.count, COUNT_OF(expected));
	for (size_t i = 0; i < COUNT_OF(expected); i++)
		assert_int_equal(sampler.rings.items[i]->cpu, expected[i]);
	assert_true(has_note(&notes, "CPU 2 is offline"));
	assert_true(has_note(&notes, "no hardware cycle counter"));
	assert_string_equal(sampler.stored[0].name, "cpu-clock");
}

/* The kernel's timer for a clock event runs for at least 10 microseconds. */
static void a_clock_is_not_sampled_faster_than_it_can_tick(void **state)
{
	(void)state;
	const struct target target = {.kind = TARGET_SYSTEM};
	for (uint64_t hz = 100000; hz <= 100001; hz++) {
		AUTO(sampler_deinit) struct sampler sampler;
		const struct sampler_request request = {.target = &target, .frequency_hz = hz};
		struct error *error = sampler_init(&sampler, &request, NULL);
		assert_string_equal(error ? error->message : "",
				    hz == 100000 ? ""
						 : "cannot sample cpu-clock at 100001 Hz: its "
						   "maximum is 100000; give a lower -F");
		error_destroy(error);
	}
}

static void a_directory_in_the_path_is_no_program(void **state)
{
	(void)state;
	AUTO_FREE char *own = realpath("/proc/self/exe", NULL);
	assert_int_equal(setenv("PATH", "/proc:/proc/self", true), 0);
	assert_null(host_find_program("sys"));
	AUTO_FREE char *found = host_find_program("exe");
	assert_string_equal(found, own);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gaps_are_passed_over_and_what_is_missing_is_named),
		cmocka_unit_test(a_clock_is_not_sampled_faster_than_it_can_tick),
		cmocka_unit_test(a_directory_in_the_path_is_no_program),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
