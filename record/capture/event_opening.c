#include "record/capture/event_opening.h"

#include <errno.h>
#include <sys/param.h>

#include "record/bpf/sampling.h"
#include "record/capture/event_plan.h"
#include "record/capture/ring.h"
#include "record/capture/ring_sizes.h"
#include "record/capture/target.h"
#include "record/events/event.h"
#include "record/events/open_error.h"
#include "record/events/probe.h"
#include "record/stream/perf_record.h"
#include "record/stream/source.h"

static void use_default_event(struct sampler *sampler, const char *name)
{
	sampler->has_default_event = true;
	sampler->events.count = 0;
	error_destroy(events_parse(name, EVENT_SAMPLED, &sampler->arena, &sampler->events));
}

static void give_up_cycles(struct sampler *sampler, int errnum)
{
	sampler->why_no_cycles =
		errnum == ENOENT || errnum == ENODEV
			? "no hardware cycle counter is available"
			: arena_take(&sampler->arena,
				     mem_printf("the kernel refuses to sample cycles: %s",
						strerror(errnum)));
	use_default_event(sampler, EVENT_FALLBACK);
}

void opening_choose_default_event(struct sampler *sampler)
{
	use_default_event(sampler, sampler->is_wall ? EVENT_FALLBACK : EVENT_DEFAULT);
	if (sampler->is_wall || !probe_never_interrupts(&sampler->events.items[0]))
		return;
	sampler->why_no_cycles = "the cycle counter gives no interrupts";
	use_default_event(sampler, EVENT_FALLBACK);
}

static void drop_rings(struct sampler *sampler, uint32_t cpu)
{
	size_t kept = 0;
	array_for_each(ring, &sampler->rings) {
		if ((*ring)->cpu == (int)cpu)
			ring_deinit(*ring);
		else
			sampler->rings.items[kept++] = *ring;
	}
	sampler->rings.count = kept;
}

static void close_sets(struct sampler *sampler)
{
	array_for_each(set, &sampler->sets)
		event_set_close(*set);
	sampler->sets.count = 0;
}

void opening_close_all(struct sampler *sampler)
{
	close_sets(sampler);
	array_for_each(ring, &sampler->rings)
		ring_deinit(*ring);
	sampler->rings.count = 0;
}

static bool add_ring(struct sampler *sampler, enum source_kind kind, uint32_t cpu, uint32_t event)
{
	struct ring *ring = arena_zeroed(&sampler->arena, sizeof(*ring));
	ring->kind = kind;
	ring->cpu = (int)cpu;
	ring->event = event;
	array_push(&sampler->rings, ring);
	return ring_open(ring, ring_size_for(sampler, kind));
}

/* 0, or the kernel's errno. */
static int add_rings(struct sampler *sampler, uint32_t cpu, bool *is_open_ret)
{
	size_t first = sampler->rings.count;
	bool is_done = sampler->layout.shares_rings || add_ring(sampler, SOURCE_SIDEBAND, cpu, 0);
	for (uint32_t event = 0; is_done && event < sampler->events.count; event++)
		is_done = add_ring(sampler, SOURCE_SAMPLES, cpu, event);
	if (is_done && sampler->is_wall)
		is_done = add_ring(sampler, SOURCE_SWITCHES, cpu, 0);
	*is_open_ret = is_done;
	for (size_t i = first; is_done && i < sampler->rings.count; i++)
		is_done = ring_map(sampler->rings.items[i]);
	int errnum = is_done ? 0 : errno;
	if (errnum)
		drop_rings(sampler, cpu);
	return errnum;
}

bool opening_add_rings(struct sampler *sampler, uint32_t cpu)
{
	bool is_open;
	do
		errno = add_rings(sampler, cpu, &is_open);
	while (errno && is_open && ring_sizes_shrink(sampler));
	return !errno;
}

static size_t least_descriptors(const struct sampler *sampler)
{
	return 4 * (1 + sampler->is_wall + sampler->events.count) * sampler->cores.count;
}

static struct error *explain_refusal(const struct sampler *sampler, int errnum)
{
	return target_is_by_cpu(sampler->target)
		       ? open_error_explain_by_cpu(errnum, least_descriptors(sampler))
		       : open_error_explain("record", errnum, least_descriptors(sampler));
}

/* A CPU may go offline between our reading the list and opening its events. */
static bool drop_offline_cpu(struct sampler *sampler, uint32_t cpu, struct notes *notes)
{
	size_t kept = 0;
	array_for_each(core, &sampler->cores)
		if (core->cpu != cpu)
			sampler->cores.items[kept++] = *core;
	sampler->cores.count = kept;
	drop_rings(sampler, cpu);
	notes_add(notes, "warning: CPU %u is offline, and is not sampled", cpu);
	return kept;
}

static struct error *open_rings(struct sampler *sampler, struct notes *notes)
{
	ring_sizes_choose(sampler, (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize());
	for (size_t done = 0; done < sampler->cores.count;) {
		bool is_open;
		uint32_t cpu = sampler->cores.items[done].cpu;
		int errnum = add_rings(sampler, cpu, &is_open);
		done += !errnum;
		if (!errnum ||
		    (!is_open && errnum == ENODEV && drop_offline_cpu(sampler, cpu, notes)))
			continue;
		/* Explaining a refusal takes a descriptor, and they may be what ran out. */
		opening_close_all(sampler);
		done = 0;
		if (!is_open)
			return explain_refusal(sampler, errnum);
		if (!ring_sizes_shrink(sampler))
			return open_error_explain_mmap(errnum, ring_sizes_least_locked(sampler));
	}
	return NULL;
}

bool opening_open_on_cpu(const struct sampler *sampler, struct event_set *set)
{
	if (set->role == ROLE_BPF_OUTPUT)
		return event_set_add(set, -1, 0) &&
		       bpf_sampling_set_output(
			       sampler->bpf,
			       bpf_sampling_output(sampler->bpf, set->cpu, set->event),
			       *array_last(&set->fds));
	return sampler->target->kind == TARGET_CGROUP
		       ? event_set_add(set, sampler->target->cgroup_fd, PERF_FLAG_PID_CGROUP)
		       : event_set_add(set, -1, 0);
}

static bool open_set(const struct sampler *sampler, struct event_set *set)
{
	const struct target *target = sampler->target;
	if (!set->attr.inherit)
		return opening_open_on_cpu(sampler, set);
	if (target->kind == TARGET_COMMAND)
		return event_set_add(set, target->pids.count ? (int)target->pids.items[0] : 0, 0);
	if (!event_set_add(set, 0, 0))
		return false;
	event_set_close(set);
	return true;
}

/* NULL, or with errno set the one that the kernel refused. */
static const struct event_set *open_sets(struct sampler *sampler)
{
	event_plan_describe(sampler);
	event_plan_tasks(sampler);
	array_for_each(ring, &sampler->rings)
		event_plan_ring(sampler, *ring);
	array_for_each(set, &sampler->sets)
		if (!open_set(sampler, *set))
			return *set;
	return NULL;
}

static bool is_kernel_wanted(const struct sampler *sampler)
{
	array_for_each(event, &sampler->events)
		if (event->insists_on_kernel || !event->stored.counts_user)
			return true;
	return false;
}

/* Asks for less after the kernel has refused that. False if there is nothing left to give up. */
static bool step_down(struct sampler *sampler, const struct event_set *refused, int errnum)
{
	const struct perf_event_attr *attr = &refused->attr;
	struct perf_event_attr *samples = &sampler->samples;
	if (errnum == EMFILE || errnum == ENFILE || errnum == ESRCH)
		return false;
	if ((errnum == EACCES || errnum == EPERM) && !attr->exclude_kernel &&
	    !is_kernel_wanted(sampler)) {
		samples->exclude_kernel = 1;
	} else if (errnum == EINVAL && attr->read_format & PERF_READ_LOST) {
		/* before Linux 6.0 */
		samples->read_format &= ~(uint64_t)PERF_READ_LOST;
		sampler->sideband.read_format = samples->read_format;
	} else if (errnum == EINVAL && attr->build_id) {
		sampler->sideband.build_id = 0; /* before Linux 5.12 */
	} else if (errnum == EINVAL && attr->ksymbol) {
		sampler->sideband.ksymbol = 0; /* before Linux 5.1 */
	} else if (refused->cpu < 0 && event_attr_names_core_type(attr)) {
		sampler->binds_core_types = true; /* on Arm, before Linux 6.6 */
	} else if (refused->role == ROLE_SHORT_TASKS && sampler->layout.has_fast_events) {
		sampler->layout.has_fast_events = false;
	} else if (attr->type != PERF_TYPE_SOFTWARE && sampler->has_default_event) {
		give_up_cycles(sampler, errnum);
		/* The counter may have been the cause of an EINVAL. */
		samples->read_format = sampler->sideband.read_format |= PERF_READ_LOST;
	} else {
		return false;
	}
	return true;
}

static struct error *explain(const struct sampler *sampler, const struct event_set *refused,
			     int errnum)
{
	const struct event *event = &sampler->events.items[refused->event];
	bool is_sampling = refused->role != ROLE_SIDEBAND;
	struct error *error = is_sampling && !sampler->has_default_event
				      ? event_unsupported(event, errnum)
				      : NULL;
	if (error)
		return error;
	if (is_sampling && errnum == EACCES && !refused->attr.exclude_kernel)
		return error_create("cannot sample %s in the kernel: that takes root, CAP_PERFMON, "
				    "or kernel.perf_event_paranoid at 1 or less",
				    event->stored.name);
	if (sampler->target->kind == TARGET_CGROUP && (errnum == EBADF || errnum == ENOENT))
		return error_create(
			"cannot record %s: its hierarchy does not have the perf_event controller",
			sampler->target->cgroup_path);
	return explain_refusal(sampler, errnum);
}

struct error *opening_open_all(struct sampler *sampler, struct notes *notes)
{
	TRY(open_rings(sampler, notes));
	for (const struct event_set *refused; (refused = open_sets(sampler));) {
		int errnum = errno;
		close_sets(sampler);
		bool is_offline = errnum == ENODEV && refused->role == ROLE_SIDEBAND;
		if (is_offline ? drop_offline_cpu(sampler, (uint32_t)refused->cpu, notes)
			       : step_down(sampler, refused, errnum))
			continue;
		opening_close_all(sampler);
		return explain(sampler, refused, errnum);
	}
	return NULL;
}
