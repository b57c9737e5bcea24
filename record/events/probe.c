#include "record/events/probe.h"

#include <errno.h>

#include "record/events/open_error.h"

enum {
	TRIAL_PERIOD = 1000000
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
