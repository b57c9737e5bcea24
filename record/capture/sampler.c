#include "record/capture/sampler.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/param.h>

#include "format/archive/types.h"
#include "record/bpf/kernel/shared.h"
#include "record/bpf/sampling.h"
#include "record/capture/attach.h"
#include "record/capture/event_opening.h"
#include "record/capture/event_plan.h"
#include "record/capture/event_set.h"
#include "record/capture/period.h"
#include "record/capture/period_changes.h"
#include "record/capture/ring.h"
#include "record/capture/ring_sizes.h"
#include "record/capture/short_tasks.h"
#include "record/capture/wait_poller.h"
#include "record/os/host.h"

#define RATE_LIMIT "perf_event_max_sample_rate"

enum {
	DEFAULT_FREQUENCY_HZ = 1000
};

void sampler_deinit(struct sampler *sampler)
{
	opening_close_all(sampler);
	wait_poller_deinit(&sampler->waits);
	bpf_sampling_destroy(sampler->bpf);
	array_deinit(&sampler->sets);
	array_deinit(&sampler->rings);
	array_deinit(&sampler->cores);
	array_deinit(&sampler->cgroup_periods.samples_by_cpu);
	array_deinit(&sampler->sources);
	array_deinit(&sampler->events);
	arena_deinit(&sampler->arena);
}

/* lxcfs shows a container its CPUs numbered from 0, whichever they are. */
static void add_own_cpus(struct id_list *cpus)
{
	cpu_set_t own;
	if (sched_getaffinity(0, sizeof(own), &own) != 0)
		return;
	array_for_each(cpu, cpus)
		CPU_CLR(*cpu, &own);
	for (uint32_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &own))
			array_push(cpus, cpu);
}

static struct error *list_cores(struct sampler *sampler)
{
	AUTO(id_list_deinit) struct id_list cpus = {0};
	TRY(host_online_cpus(&cpus));
	add_own_cpus(&cpus);
	array_for_each(cpu, &cpus)
		array_push(&sampler->cores,
			   (struct sampled_core){*cpu, host_cpu_incarnation(*cpu)});
	return NULL;
}

static struct error *choose_frequency(struct sampler *sampler, uint64_t requested_hz)
{
	int64_t highest_hz;
	if (!host_kernel_setting(RATE_LIMIT, &highest_hz) || highest_hz < 1)
		highest_hz = 100000;
	sampler->highest_hz = (uint64_t)highest_hz;
	sampler->frequency_hz =
		requested_hz ? requested_hz : MIN(DEFAULT_FREQUENCY_HZ, sampler->highest_hz);
	if (sampler->frequency_hz > sampler->highest_hz)
		return error_create("cannot sample at %" PRIu64 " Hz: kernel." RATE_LIMIT
				    " allows %" PRId64
				    "; give a lower -F, or raise that with sysctl",
				    sampler->frequency_hz, highest_hz);
	sampler->period_ns = period_for_frequency(sampler->frequency_hz);
	return NULL;
}

/* The kernel would lengthen the period without a word, and samples would stand for too little. */
static struct error *check_periods(const struct sampler *sampler)
{
	for (size_t i = 0; i < sampler->events.count; i++) {
		const struct opa_event *event = &sampler->stored[i];
		uint64_t highest_hz = 1000000000 / event_minimum_period(&sampler->events.items[i]);
		if (event->frequency_hz > highest_hz)
			return error_create("cannot sample %s at %" PRIu64
					    " Hz: its maximum is %" PRIu64 "; give a lower -F",
					    event->name, event->frequency_hz, highest_hz);
	}
	return NULL;
}

static void note_choices(const struct sampler *sampler, struct notes *notes)
{
	const char *why = sampler->why_no_cycles;
	for (size_t i = 0; i < sampler->events.count; i++) {
		const struct opa_event *event = &sampler->stored[i];
		if (sampler->is_wall)
			notes_add(notes, "recording elapsed time, with stacks at %" PRIu64 " Hz",
				  event->frequency_hz);
		else if (event->frequency_hz)
			notes_add(notes, "sampling %s at %" PRIu64 " Hz%s%s%s", event->name,
				  event->frequency_hz, why ? " (" : "", why ? why : "",
				  why ? ")" : "");
		else
			notes_add(notes, "sampling %s once in %" PRIu64, event->name,
				  event->period);
		const struct event *asked = &sampler->events.items[i];
		if (asked->remark)
			notes_add(notes, "%s", asked->remark);
		if (!event->counts_kernel && event_happens_only_in_kernel(asked))
			notes_add(notes,
				  "warning: %s happens only in the kernel, so it gets no samples",
				  event->name);
	}
	if (sampler->samples.exclude_kernel)
		notes_add(notes,
			  "recording user space only: the kernel takes root, CAP_PERFMON, or "
			  "kernel.perf_event_paranoid at 1 or less");
	uint32_t copy = sampler_stack_copy_size(sampler);
	if (copy && copy < LARGEST_STACK_COPY)
		notes_add(notes,
			  "stacks deeper than %u bytes will be cut, for want of buffer space; a "
			  "lower -F or more locked memory (ulimit -l) allows more",
			  copy);
}

static struct error *open_events(struct sampler *sampler, bool has_call_graphs, struct notes *notes)
{
	event_plan_begin(sampler, has_call_graphs, attach_count_threads(sampler->target),
			 host_allow_most_descriptors());
	if (sampler->cpu)
		sampler->tops = sampler->bpf
					? sampler->bpf->tops
					: arena_zeroed(&sampler->arena, sizeof(*sampler->tops));
	return opening_open_all(sampler, notes);
}

/* False, with nothing left open, if the kernel has to write the samples itself. */
static bool open_with_bpf(struct sampler *sampler, const struct sampler_request *request,
			  struct notes *notes)
{
	bool follows_tasks = !target_is_by_cpu(sampler->target);
	if (!request->may_use_bpf || (!follows_tasks && !sampler->cpu))
		return false;
	sampler->bpf = bpf_sampling_create((struct bpf_sampling_request){
		(uint32_t)sampler->events.count, sampler->cpu != NULL, follows_tasks});
	if (!sampler->bpf)
		return false;
	struct error *error = open_events(sampler, request->has_call_graphs, notes);
	/* A ring that is too small for a stack would lose all samples of that depth. */
	bool is_open = !error && (!sampler->cpu || sampler->sample_ring_size >= DEEPEST_STACK / 2);
	error_destroy(error);
	if (is_open)
		return true;
	opening_close_all(sampler);
	bpf_sampling_destroy(sampler->bpf);
	sampler->bpf = NULL;
	return false;
}

static void start_role(const struct sampler *sampler, enum event_role role, struct notes *warnings)
{
	array_for_each(set, &sampler->sets)
		if ((*set)->role == role && !event_set_enable(*set, true))
			notes_add(warnings, "the kernel would not start an event: %s",
				  strerror(errno));
}

static struct error *attach(struct sampler *sampler, struct notes *notes)
{
	const struct target *target = sampler->target;
	if (sampler->bpf && !target_is_by_cpu(target)) {
		if (sampler->layout.has_sideband_by_cpu)
			start_role(sampler, ROLE_SIDEBAND, notes);
		attach_members(sampler->bpf->state, target);
		sampler->short_tasks = (struct short_tasks){
			.sets = &sampler->sets,
			.state = sampler->bpf->state,
			.interval_ns = sampler->period_ns,
			.busy_switches = sampler->is_wall ? sampler->cores.count : 0};
		array_push(&sampler->sources, short_tasks_source(&sampler->short_tasks));
	}
	if (sampler->is_wall) {
		wait_poller_init(&sampler->waits,
				 (struct wait_poller_settings){
					 .target = target,
					 .tops = sampler->tops,
					 .interval_ns = sampler->period_ns,
					 .reads_kernel = !sampler->samples.exclude_kernel &&
							 sampler->samples.sample_type &
								 PERF_SAMPLE_CALLCHAIN});
		array_push(&sampler->sources, wait_poller_source(&sampler->waits));
	}
	if (target->kind == TARGET_CGROUP) {
		sampler->cgroup_periods.sets = &sampler->sets;
		array_push(&sampler->sources, cgroup_periods_source(&sampler->cgroup_periods));
	}
	return target->kind == TARGET_PROCESSES
		       ? attach_processes(&sampler->sets, &target->pids, notes)
		       : NULL;
}

struct error *sampler_init(struct sampler *sampler, const struct sampler_request *request,
			   struct notes *notes)
{
	*sampler = (struct sampler){
		.target = request->target, .cpu = request->cpu, .is_wall = request->is_wall};
	TRY(choose_frequency(sampler, request->frequency_hz));
	TRY(list_cores(sampler));
	array_for_each(event, &request->events)
		array_push(&sampler->events, *event);
	if (!sampler->events.count)
		opening_choose_default_event(sampler);
	if (!open_with_bpf(sampler, request, notes))
		TRY(open_events(sampler, request->has_call_graphs, notes));
	/* Only now is it known what the default event is. */
	TRY(check_periods(sampler));
	TRY(attach(sampler, notes));
	array_for_each(ring, &sampler->rings)
		array_push(&sampler->sources, ring_source(*ring));
	note_choices(sampler, notes);
	return NULL;
}

void sampler_start_sideband(const struct sampler *sampler, struct notes *warnings)
{
	start_role(sampler, ROLE_SIDEBAND, warnings);
}

void sampler_start(struct sampler *sampler, struct notes *warnings)
{
	start_role(sampler, ROLE_SIDEBAND, warnings);
	start_role(sampler, ROLE_SAMPLING, warnings);
	sampler->waits.should_list = true;
}

void sampler_stop(struct sampler *sampler)
{
	sampler->short_tasks.is_stopped = true;
	/* A sample that found its output stopped would count as lost. */
	array_for_each(set, &sampler->sets)
		if ((*set)->role != ROLE_BPF_OUTPUT)
			event_set_enable(*set, false);
}

uint32_t sampler_stack_copy_size(const struct sampler *sampler)
{
	return sampler->bpf && sampler->cpu ? DEEPEST_STACK : sampler->samples.sample_stack_user;
}

void sampler_note_lowered_limit(const struct sampler *sampler, struct notes *notes)
{
	int64_t highest_hz;
	if (host_kernel_setting(RATE_LIMIT, &highest_hz) &&
	    (uint64_t)highest_hz < sampler->highest_hz)
		notes_add(
			notes,
			"counter interrupts were slow, so the kernel has lowered its limit for the "
			"whole machine to %" PRId64
			" Hz; to undo that: sudo sysctl kernel." RATE_LIMIT "=%" PRIu64,
			highest_hz, sampler->highest_hz);
}
