#include "record/capture/counts.h"

#include <sys/param.h>

#include "record/capture/event_set.h"

/* A CPU's sideband is listed before its other events, and runs whenever the tasks do. */
static int64_t read_beside_sideband(const struct sampler *sampler, struct counter_reading *ret)
{
	int64_t on_cpu_ns = 0, total_ns = 0;
	array_for_each(item, &sampler->sets) {
		const struct event_set *set = *item;
		if (set->role == ROLE_SIDEBAND) {
			on_cpu_ns = (int64_t)event_set_read(set).running_ns;
			total_ns += on_cpu_ns;
		} else if (!event_is_clock(&sampler->events.items[set->event])) {
			struct event_counts counts = event_set_read(set);
			ret[set->event].count += (int64_t)counts.count;
			ret[set->event].running_ns += (int64_t)counts.running_ns;
			ret[set->event].offered_ns += set->role == ROLE_SAMPLING ? on_cpu_ns : 0;
		}
	}
	return total_ns;
}

/*
 * A task's event is enabled wherever the task runs, even if it counts on only one CPU. It also goes
 * on counting while the BPF program takes its samples from whole CPUs.
 */
static int64_t read_alone(const struct sampler *sampler, struct counter_reading *ret)
{
	int64_t total_ns = 0;
	bool is_seen[EVENTS_MAX] = {0};
	array_for_each(item, &sampler->sets) {
		const struct event_set *set = *item;
		const struct event *event = &sampler->events.items[set->event];
		bool is_first = set->attr.inherit && !is_seen[set->event];
		if (set->role != ROLE_SAMPLING || (event_is_clock(event) && !is_first))
			continue;
		is_seen[set->event] = true;
		struct event_counts counts = event_set_read(set);
		struct counter_reading *reading = &ret[set->event];
		reading->count += (int64_t)counts.count;
		reading->running_ns += (int64_t)counts.running_ns;
		if (is_first && !set->event)
			total_ns = (int64_t)counts.enabled_ns;
		if (set->attr.inherit && !event_is_on_all_cpus(event))
			reading->offered_ns = reading->running_ns;
		else if (is_first || !set->attr.inherit)
			reading->offered_ns += (int64_t)counts.enabled_ns;
	}
	return total_ns;
}

int64_t counts_read(const struct sampler *sampler, struct counter_reading ret[EVENTS_MAX])
{
	return sampler->bpf || sampler->layout.has_sideband_by_cpu || sampler->layout.shares_rings
		       ? read_alone(sampler, ret)
		       : read_beside_sideband(sampler, ret);
}
