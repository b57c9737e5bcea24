/* Recording on machines that we do not have, with an invented perf_event_open. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "format/base/sorter.h"
#include "record/capture/ring_sizes.h"
#include "record/capture/sampler.h"
#include "record/events/spec.h"
#include "record/os/host.h"
#include "tests/unit/invented_sysfs.h"
#include "tests/unit/support.h"

enum pmu {
	WORKING,
	SILENT,
	HOST_ONLY,
	OLD_BIG_LITTLE,
	TAKEN,
};

enum {
	FILE_SIZE = 32 << 20,
	CPUS = 4,
	X86_REGISTERS = 17,
};

static enum pmu pmu;
static int64_t rate_limit;
static int own_counter_fd;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-*): the linker's --wrap chooses these names */
long __wrap_syscall(long number, const struct perf_event_attr *attr, int target, int cpu);
ssize_t __real_read(int fd, void *bytes, size_t size);
ssize_t __wrap_read(int fd, void *bytes, size_t size);
int __wrap_ioctl(int fd, unsigned long request, int argument);
struct error *__wrap_host_online_cpus(struct id_list *ret);
int __wrap_sched_getaffinity(void);
bool __wrap_host_kernel_setting(const char *name, int64_t *ret);

static int refusal(const struct perf_event_attr *attr, int cpu)
{
	if (attr->type == PERF_TYPE_SOFTWARE)
		return 0;
	if (pmu == HOST_ONLY && !attr->exclude_guest)
		return EOPNOTSUPP;
	if (pmu == OLD_BIG_LITTLE && (attr->config >> 32 || cpu < 0))
		return ENOENT;
	return pmu == TAKEN ? EBUSY : 0;
}

long __wrap_syscall(long number, const struct perf_event_attr *attr, int target, int cpu)
{
	assert_int_equal(number, SYS_perf_event_open);
	errno = refusal(attr, cpu);
	int fd = errno ? -1 : memfd_create("event", MFD_CLOEXEC);
	if (fd < 0 || ftruncate(fd, FILE_SIZE) != 0)
		return -1;
	bool is_running = !target && !attr->disabled;
	const uint64_t head = 8;
	if (is_running && pmu != SILENT)
		assert_true(pwrite(fd, &head, sizeof(head),
				   offsetof(struct perf_event_mmap_page, data_head)) > 0);
	own_counter_fd = is_running ? fd : 0;
	return fd;
}

/* The counter runs for a millisecond between two readings. */
ssize_t __wrap_read(int fd, void *bytes, size_t size)
{
	static uint64_t readings;
	if (!own_counter_fd || fd != own_counter_fd)
		return __real_read(fd, bytes, size);
	readings = lseek(fd, 0, SEEK_CUR) ? readings + 1 : 0;
	lseek(fd, 1, SEEK_SET);
	memcpy(bytes, (uint64_t[]){3000000 * readings, 1000000 * readings}, size);
	return (ssize_t)size;
}

int __wrap_ioctl(int fd, unsigned long request, int argument)
{
	(void)fd, (void)request, (void)argument;
	return 0;
}

struct error *__wrap_host_online_cpus(struct id_list *ret)
{
	for (uint32_t cpu = 0; cpu < CPUS; cpu++)
		array_push(ret, cpu);
	return NULL;
}

int __wrap_sched_getaffinity(void)
{
	return -1;
}

bool __wrap_host_kernel_setting(const char *name, int64_t *ret)
{
	*ret = strcmp(name, "perf_event_max_sample_rate") == 0 ? rate_limit : 0;
	return *ret;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-*) */

static const struct target whole_machine = {.kind = TARGET_SYSTEM};

static void open_on(enum pmu kind, struct event_list events, struct sampler *sampler,
		    struct notes *notes)
{
	pmu = kind;
	rate_limit = 100000;
	const struct sampler_request request = {.target = &whole_machine, .events = events};
	assert_no_error(sampler_init(sampler, &request, notes));
}

static void the_default_event_is_one_that_works_and_says_why(void **state)
{
	(void)state;
	static const char *const expected[] = {
		[WORKING] = "sampling cycles at 1000 Hz",
		[SILENT] = "sampling cpu-clock at 1000 Hz (the cycle counter gives no interrupts)",
		[HOST_ONLY] = "sampling cycles at 1000 Hz",
		[OLD_BIG_LITTLE] = "sampling cycles at 1000 Hz",
		[TAKEN] = ("sampling cpu-clock at 1000 Hz (the kernel refuses to sample cycles: "
			   "Device or resource busy)"),
	};
	for (unsigned kind = 0; kind < COUNT_OF(expected); kind++) {
		AUTO(notes_deinit) struct notes notes = {0};
		AUTO(sampler_deinit) struct sampler sampler;
		open_on(kind, (struct event_list){0}, &sampler, &notes);
		assert_string_equal(notes_take(&notes), expected[kind]);
	}
}

static void each_type_of_core_is_sampled_where_the_kernel_takes_no_pmu_in_config(void **state)
{
	(void)state;
	static const char *const files[][2] = {{"armv8_cortex_a55/type", "8"},
					       {"armv8_cortex_a55/cpus", "0-1"},
					       {"armv8_cortex_a76/type", "9"},
					       {"armv8_cortex_a76/cpus", "2-3"}};
	char *sysfs = invented_sysfs_create(files, COUNT_OF(files));
	AUTO(arena_deinit) struct arena arena = {0};
	struct event_list events = {0};
	assert_no_error(events_parse_for(sysfs, "cycles", EVENT_SAMPLED, &arena, &events));
	invented_sysfs_destroy(sysfs);
	assert_int_equal(events.items[0].code_count, 2);
	AUTO(sampler_deinit) struct sampler sampler;
	open_on(OLD_BIG_LITTLE, events, &sampler, NULL);
	size_t counters = 0;
	array_for_each(set, &sampler.sets)
		counters += (*set)->attr.type == PERF_TYPE_HARDWARE ? (*set)->fds.count : 0;
	assert_int_equal(counters, CPUS);
	array_deinit(&events);
}

static void a_lowered_limit_is_told_with_its_cure(void **state)
{
	(void)state;
	AUTO(notes_deinit) struct notes notes = {0};
	AUTO(sampler_deinit) struct sampler sampler;
	open_on(WORKING, (struct event_list){0}, &sampler, NULL);
	sampler_note_lowered_limit(&sampler, &notes);
	assert_null(notes_take(&notes));
	rate_limit = 12500;
	sampler_note_lowered_limit(&sampler, &notes);
	assert_non_null(strstr(notes_take(&notes), "kernel.perf_event_max_sample_rate=100000"));
}

/* Gives the ring a sample, and a throttle that much later. Returns how many are passed on. */
static size_t throttles_after(struct ring *ring, uint64_t delay_ns)
{
	const uint64_t now_ns = ring->latest_ns + 1000000000;
	const struct {
		struct perf_event_header header;
		uint64_t ip, task, time_ns, cpu, period;
		struct perf_event_header throttle;
		uint64_t body[3], trailer[3];
	} records = {{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, 48},
		     .time_ns = now_ns,
		     .period = 1,
		     .throttle = {PERF_RECORD_THROTTLE, 0, 56},
		     .trailer[1] = now_ns + delay_ns};
	memcpy((char *)ring->control + getpagesize() + ring->control->data_head, &records,
	       sizeof(records));
	ring->control->data_head += sizeof(records);
	AUTO(sorter_deinit) struct sorter sorter = {0};
	ring_source(ring).ops->read(ring, &sorter);
	size_t count = 0;
	for (struct perf_record *record; (record = sorter_take(&sorter, UINT64_MAX)); free(record))
		count += record->kind == RECORDED_LOSS && record->loss.kind == OPA_THROTTLES;
	return count;
}

static void only_a_throttle_at_the_asked_rate_counts(void **state)
{
	(void)state;
	AUTO(sampler_deinit) struct sampler sampler;
	open_on(WORKING, (struct event_list){0}, &sampler, NULL);
	assert_int_equal(throttles_after(*array_last(&sampler.rings), 5000), 0);
	assert_int_equal(throttles_after(*array_last(&sampler.rings), 1000000), 1);
}

static void a_large_machines_rings_hold_a_tenth_of_a_second(void **state)
{
	(void)state;
	struct sampler sampler = {.cpu = &sampled_x86_64, .stored[0].frequency_hz = 1000};
	sampler.samples.sample_type = PERF_SAMPLE_STACK_USER;
	sampler.cores.count = 256;
	sampler.events.count = 1;
	ring_sizes_choose(&sampler, UINT64_C(256) << 30);
	assert_int_equal(sampler.samples.sample_stack_user, LARGEST_STACK_COPY);
	assert_in_range(sampler.sample_ring_size / LARGEST_STACK_COPY, 100, 200);
	ring_sizes_choose(&sampler, UINT64_C(32) << 30);
	assert_in_range(sampler.sample_ring_size * 256, 0, (UINT64_C(32) << 30) / 64);
}

static void registers_that_an_nmi_withholds_are_unknown(void **state)
{
	(void)state;
	/* In the kernel's order, rbx is second and r12 to r15 are last. */
	uint64_t values[X86_REGISTERS] = {
		[1] = UINT64_MAX, [13] = UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
	const struct perf_sample sample = {.register_abi = PERF_SAMPLE_REGS_ABI_64,
					   .registers = values,
					   .register_count = X86_REGISTERS};
	const uint32_t all = (1U << X86_REGISTERS) - 1;
	struct registers registers;
	sampled_x86_64.load_registers(&sample, &registers);
	assert_int_equal(registers.known, all & ~(1U << 3 | 0xfU << 12));
	values[14] = 0;
	sampled_x86_64.load_registers(&sample, &registers);
	assert_int_equal(registers.known, all);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_default_event_is_one_that_works_and_says_why),
		cmocka_unit_test(
			each_type_of_core_is_sampled_where_the_kernel_takes_no_pmu_in_config),
		cmocka_unit_test(a_lowered_limit_is_told_with_its_cure),
		cmocka_unit_test(only_a_throttle_at_the_asked_rate_counts),
		cmocka_unit_test(a_large_machines_rings_hold_a_tenth_of_a_second),
		cmocka_unit_test(registers_that_an_nmi_withholds_are_unknown),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
