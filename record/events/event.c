#include "record/events/event.h"

#include <errno.h>
#include <sys/syscall.h>

enum {
	/* The kernel stretches a shorter period to this, and its samples do not show that. */
	CLOCK_MINIMUM_NS = 10000
};

const struct event_code *event_code_on(const struct event *event, uint32_t cpu)
{
	for (size_t i = 0; i < event->code_count; i++) {
		const struct event_code *code = &event->codes[i];
		if (!code->cpus)
			return code;
		for (size_t j = 0; j < code->cpu_count; j++)
			if (code->cpus[j] == cpu)
				return code;
	}
	return NULL;
}

bool event_is_on_all_cpus(const struct event *event)
{
	return !event->codes[0].cpus || (event->is_by_core_type && event->is_on_all_core_types);
}

void event_fill_attr(const struct event *event, const struct event_code *code,
		     struct perf_event_attr *attr)
{
	attr->type = code->type;
	attr->config = code->config;
	attr->config1 = code->config1;
	attr->config2 = code->config2;
	attr->exclude_kernel = !event->stored.counts_kernel;
	attr->exclude_user = !event->stored.counts_user;
	/* Some PMUs can exclude nothing, and refuse every request to. */
	attr->exclude_hv = attr->exclude_kernel || attr->exclude_user;
}

static bool is_software(const struct event *event, enum perf_sw_ids id)
{
	return event->codes[0].type == PERF_TYPE_SOFTWARE && event->codes[0].config == id;
}

bool event_happens_only_in_kernel(const struct event *event)
{
	return is_software(event, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
	       is_software(event, PERF_COUNT_SW_CPU_MIGRATIONS);
}

bool event_is_clock(const struct event *event)
{
	return is_software(event, PERF_COUNT_SW_CPU_CLOCK) ||
	       is_software(event, PERF_COUNT_SW_TASK_CLOCK);
}

bool event_is_cycles(const struct event *event)
{
	/* On a hybrid CPU, the upper half names the PMU. */
	return event->codes[0].type == PERF_TYPE_HARDWARE &&
	       (uint32_t)event->codes[0].config == PERF_COUNT_HW_CPU_CYCLES;
}

uint64_t event_minimum_period(const struct event *event)
{
	return event_is_clock(event) ? CLOCK_MINIMUM_NS : 1;
}

bool event_attr_names_core_type(const struct perf_event_attr *attr)
{
	return (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE) &&
	       attr->config > UINT32_MAX;
}

/* By value, since the kernel writes to it when it finds the size wrong. */
static int open_as_it_is(struct perf_event_attr attr, int target, int cpu, unsigned long flags)
{
	attr.size = sizeof(attr);
	return (int)syscall(SYS_perf_event_open, &attr, target, cpu, -1,
			    flags | PERF_FLAG_FD_CLOEXEC);
}

/* Apple's PMU, and one that is lent to guests, count only the host. Some others refuse just that.
 */
static int open_for_host(struct perf_event_attr attr, int target, int cpu, unsigned long flags)
{
	int fd = open_as_it_is(attr, target, cpu, flags), errnum = errno;
	if (fd >= 0 || attr.type == PERF_TYPE_SOFTWARE || (errnum != EOPNOTSUPP && errnum != EBUSY))
		return fd;
	attr.exclude_guest = 1;
	fd = open_as_it_is(attr, target, cpu, flags);
	errno = errnum;
	return fd;
}

int event_open(const struct perf_event_attr *attr, int target, int cpu, unsigned long flags)
{
	int fd = open_for_host(*attr, target, cpu, flags);
	if (fd >= 0 || cpu < 0 || !event_attr_names_core_type(attr) ||
	    (errno != ENOENT && errno != EINVAL))
		return fd;
	/* Before Linux 6.6, Arm's PMUs cannot be named so. But the CPU chooses the same one. */
	struct perf_event_attr plain = *attr;
	plain.config = (uint32_t)plain.config;
	return open_for_host(plain, target, cpu, flags);
}

static bool lacks_hardware_counters(void)
{
	const struct perf_event_attr cycles = {
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.disabled = true,
		.exclude_kernel = true,
	};
	AUTO_CLOSE int fd = event_open(&cycles, 0, -1, 0);
	return fd < 0 && errno == ENOENT;
}

static const char *cause_of(uint32_t type, int errnum)
{
	bool is_of_core =
		type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW;
	switch (errnum) {
	case ENOENT:
	case ENODEV:
	case ENXIO:
		return is_of_core && lacks_hardware_counters()
			       ? "it has no hardware counters, like many virtual machines, but "
				 "software events such as cpu-clock work"
			       : "its CPU or kernel lacks that event";
	case EOPNOTSUPP:
		return "its counter cannot sample, or cannot tell the kernel from user space";
	case EINVAL:
		if (type == PERF_TYPE_SOFTWARE)
			return NULL;
		return is_of_core ? "its CPU has no such event, or not with those settings"
				  : "the kernel rejects it; such a counter often cannot sample, "
				    "follow one process, or leave out the kernel";
	case EBUSY:
		return "another program has the counters to itself";
	default:
		return NULL;
	}
}

struct error *event_unsupported(const struct event *event, int errnum)
{
	const char *cause = cause_of(event->codes[0].type, errnum);
	return cause ? error_create("this machine cannot count %s: %s (ophelp lists its events)",
				    event->stored.name, cause)
		     : NULL;
}
