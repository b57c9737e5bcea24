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

int event_open(const struct perf_event_attr *attr, int target, int cpu, unsigned long flags)
{
	/* The kernel writes to it when it finds the size wrong. */
	struct perf_event_attr sized = *attr;
	sized.size = sizeof(sized);
	return (int)syscall(SYS_perf_event_open, &sized, target, cpu, -1,
			    flags | PERF_FLAG_FD_CLOEXEC);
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
