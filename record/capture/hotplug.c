#include "record/capture/hotplug.h"

#include <errno.h>

#include "record/capture/attach.h"
#include "record/capture/event_opening.h"
#include "record/capture/event_plan.h"
#include "record/capture/event_set.h"
#include "record/capture/ring.h"
#include "record/os/host.h"

static struct sampled_core *find_core(const struct sampler *sampler, uint32_t cpu)
{
	array_for_each(core, &sampler->cores)
		if (core->cpu == cpu)
			return core;
	return NULL;
}

void hotplug_list_arrivals(const struct sampler *sampler, struct id_list *ret)
{
	AUTO(id_list_deinit) struct id_list online = {0};
	error_destroy(host_online_cpus(&online));
	array_for_each(cpu, &online) {
		const struct sampled_core *core = find_core(sampler, *cpu);
		if (!core || core->incarnation != host_cpu_incarnation(*cpu))
			array_push(ret, *cpu);
	}
}

void hotplug_note_uncovered(const struct sampler *sampler, struct notes *warnings)
{
	AUTO(id_list_deinit) struct id_list cpus = {0};
	hotplug_list_arrivals(sampler, &cpus);
	array_for_each(cpu, &cpus)
		notes_add(warnings, "CPU %u came online in the last second, and was not sampled",
			  *cpu);
}

static bool add_rings(struct sampler *sampler, uint32_t cpu)
{
	size_t first = sampler->rings.count;
	if (!opening_add_rings(sampler, cpu))
		return false;
	/* These are for tasks that run already, as with -p. */
	sampler->samples.enable_on_exec = sampler->sideband.enable_on_exec = 0;
	sampler->samples.sample_type |= sampler->samples.inherit ? PERF_SAMPLE_ID : 0;
	sampler->layout.has_fast_events = false;
	for (size_t i = first; i < sampler->rings.count; i++) {
		event_plan_ring(sampler, sampler->rings.items[i]);
		array_push(&sampler->sources, ring_source(sampler->rings.items[i]));
	}
	return true;
}

/* A CPU's own events end for good when it goes offline. Those of tasks only wait. */
static bool open_own_events(struct sampler *sampler, uint32_t cpu)
{
	array_for_each(item, &sampler->sets) {
		struct event_set *set = *item;
		if (set->cpu != (int)cpu || set->attr.inherit)
			continue;
		event_set_close(set);
		if (!opening_open_on_cpu(sampler, set) ||
		    !event_set_enable(set,
				      set->role != ROLE_SHORT_TASKS || sampler->short_tasks.is_on))
			return false;
	}
	return true;
}

static struct error *attach_new_sets(struct sampler *sampler, size_t first)
{
	const struct event_set_list added = {.items = sampler->sets.items + first,
					     .count = sampler->sets.count - first};
	struct error *error = attach_processes(&added, &sampler->target->pids, NULL);
	array_for_each(set, &added)
		if ((*set)->attr.inherit)
			event_set_enable(*set, true);
	return error;
}

void hotplug_cover(struct sampler *sampler, uint32_t cpu, struct notes *warnings)
{
	size_t sets_before = sampler->sets.count;
	struct sampled_core *known = find_core(sampler, cpu);
	const struct sampled_core core = {cpu, host_cpu_incarnation(cpu)};
	if (known)
		*known = core;
	else
		array_push(&sampler->cores, core);
	struct error *error = (!known && !add_rings(sampler, cpu)) || !open_own_events(sampler, cpu)
				      ? error_create("%s", strerror(errno))
				      : attach_new_sets(sampler, sets_before);
	if (error)
		notes_add(warnings, "CPU %u came online after the start, and is not sampled: %s",
			  cpu, error->message);
	error_destroy(error);
}
