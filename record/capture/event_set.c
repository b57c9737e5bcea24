#include "record/capture/event_set.h"

#include <sys/ioctl.h>

#include "record/events/event.h"

bool event_set_add(struct event_set *set, int target, unsigned long flags)
{
	int fd = event_open(&set->attr, target, set->cpu, flags);
	if (fd < 0)
		return false;
	array_push(&set->fds, fd);
	return (!set->output_fd || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, set->output_fd) == 0) &&
	       (!set->program_fd || ioctl(fd, PERF_EVENT_IOC_SET_BPF, set->program_fd) == 0);
}

bool event_set_enable(const struct event_set *set, bool is_enabled)
{
	unsigned request = is_enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;
	bool is_done = true;
	array_for_each(fd, &set->fds)
		is_done &= ioctl(*fd, request, 0) == 0;
	return is_done;
}

void event_set_change_period(const struct event_set *set, uint64_t period)
{
	array_for_each(fd, &set->fds)
		ioctl(*fd, PERF_EVENT_IOC_PERIOD, &period);
}

void event_set_close(struct event_set *set)
{
	set->closed = event_set_read(set);
	array_for_each(fd, &set->fds)
		close(*fd);
	array_deinit(&set->fds);
}

struct event_counts event_set_read(const struct event_set *set)
{
	struct event_counts sum = set->closed;
	array_for_each(fd, &set->fds) {
		struct event_counts counts = {0};
		if (read(*fd, &counts, sizeof(counts)) <= 0)
			continue;
		sum.count += counts.count;
		sum.enabled_ns += counts.enabled_ns;
		sum.running_ns += counts.running_ns;
		sum.lost += counts.lost;
	}
	return sum;
}
