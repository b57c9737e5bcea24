#include "record/events/probe.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>

#include "record/events/open_error.h"
#include "record/os/host.h"

enum {
	TRIAL_PERIOD = 1000000,
	SHORT_PERIOD = 100000,
	SPIN_ROUNDS = 50000,
	SILENT_NS = 10 * 1000 * 1000,
};

static int try_open(const struct perf_event_attr *attr, pid_t pid, int cpu)
{
	AUTO_CLOSE int fd = event_open(attr, pid, cpu, 0);
	return fd < 0 ? errno : 0;
}

int probe_own_process(bool with_kernel)
{
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.disabled = true,
		.exclude_kernel = !with_kernel,
	};
	return try_open(&attr, 0, -1);
}

int probe_event(const struct event *event, enum event_use use)
{
	for (size_t i = 0; i < event->code_count; i++) {
		const struct event_code *code = &event->codes[i];
		struct perf_event_attr attr = {.disabled = true};
		event_fill_attr(event, code, &attr);
		if (use == EVENT_SAMPLED)
			attr.sample_period = TRIAL_PERIOD;
		int errnum = try_open(&attr, 0, -1);
		if (errnum == EACCES && !event->insists_on_kernel) {
			attr.exclude_kernel = attr.exclude_hv = true;
			errnum = try_open(&attr, 0, -1);
		}
		/* A PMU that cores share cannot follow a process. */
		if (errnum == EINVAL && code->cpus && !try_open(&attr, -1, (int)code->cpus[0]))
			errnum = 0;
		if (errnum)
			return errnum;
	}
	return 0;
}

/* Runs in user space for some tens of microseconds. */
static void spin(void)
{
	for (volatile int round = 0; round < SPIN_ROUNDS; round++)
		continue;
}

bool probe_never_interrupts(const struct event *event)
{
	int cpu = sched_getcpu();
	const struct event_code *code = cpu < 0 ? NULL : event_code_on(event, (uint32_t)cpu);
	struct perf_event_attr attr = {.sample_period = SHORT_PERIOD,
				       .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING};
	if (!code)
		return false;
	event_fill_attr(event, code, &attr);
	attr.exclude_kernel = attr.exclude_hv = true;
	AUTO_CLOSE int fd = event_open(&attr, 0, cpu, 0);
	size_t size = 2 * (size_t)getpagesize();
	struct perf_event_mmap_page *ring =
		fd < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ring == MAP_FAILED)
		return false;
	struct {
		uint64_t count, running_ns;
	} counts = {0};
	bool has_sample = false;
	/* If we are moved to another CPU, or the counters are taken, nothing is proven. */
	for (uint64_t end_ns = host_time_ns(CLOCK_THREAD_CPUTIME_ID) + 4 * SILENT_NS;
	     !has_sample && counts.running_ns < SILENT_NS &&
	     host_time_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns &&
	     read(fd, &counts, sizeof(counts)) == sizeof(counts);) {
		spin();
		has_sample = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
	}
	munmap(ring, size);
	return !has_sample && counts.running_ns >= SILENT_NS;
}

struct error *probe_explain(const struct event *event, int errnum, size_t descriptor_count)
{
	struct error *error = event_unsupported(event, errnum);
	if (error)
		return error;
	if (errnum == EACCES && event->insists_on_kernel && !probe_own_process(false) &&
	    probe_own_process(true))
		return error_create("cannot count %s in the kernel: run as root, set KERNEL to 0, "
				    "or allow it with: sudo sysctl kernel.perf_event_paranoid=1",
				    event->label);
	return open_error_explain("count", errnum, descriptor_count);
}
