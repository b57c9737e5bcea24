#include "record/capture/event_plan.h"

#include <sys/param.h>
#include <time.h>

#include "format/archive/types.h"
#include "record/bpf/kernel/shared.h"
#include "record/bpf/sampling.h"
#include "record/capture/event_set.h"
#include "record/capture/fast_sampling.h"
#include "record/capture/target.h"
#include "record/events/event.h"
#include "record/os/host.h"
#include "record/stream/perf_record.h"
#include "record/stream/source.h"

enum {
	/* A thread's start takes about 2 microseconds for each event that it inherits. */
	MOST_CPUS_FOR_TASK_SIDEBAND = 16,
	MOST_CPUS_FOR_FAST_EVENTS = 32,
	MOST_CPUS_FOR_OWN_RINGS = 64,
	MOST_TASK_SIDEBAND_EVENTS = 512,
	/* For binaries, other processes' files and the archive. */
	SPARE_DESCRIPTORS = 512,
};

static struct event_layout choose_layout(const struct sampler *sampler, size_t threads,
					 uint64_t most_descriptors)
{
	size_t cpus = sampler->cores.count, events = sampler->events.count + sampler->is_wall;
	if (target_is_by_cpu(sampler->target))
		return (struct event_layout){.has_sideband_by_cpu = true};
	/* What each thread may have on each CPU, if the rings take as many as one more. */
	uint64_t affordable = (most_descriptors - MIN(most_descriptors / 4, SPARE_DESCRIPTORS)) /
			      (cpus * (threads + 1));
	if (sampler->bpf)
		return (struct event_layout){.has_sideband_by_cpu =
						     cpus > MOST_CPUS_FOR_TASK_SIDEBAND ||
						     cpus * threads > MOST_TASK_SIDEBAND_EVENTS ||
						     affordable <= events};
	const struct event *first = &sampler->events.items[0];
	return (struct event_layout){
		.shares_rings = (cpus > MOST_CPUS_FOR_OWN_RINGS || affordable <= events) &&
				event_is_on_all_cpus(first),
		.has_fast_events = !sampler->is_wall && cpus <= MOST_CPUS_FOR_FAST_EVENTS &&
				   affordable > 2 * events};
}

static struct perf_event_attr common_attr(const struct sampler *sampler, bool follows_tasks)
{
	return (struct perf_event_attr){
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
			       PERF_READ_LOST,
		.disabled = 1,
		.enable_on_exec = follows_tasks && sampler->target->kind == TARGET_COMMAND,
		.inherit = follows_tasks,
		.exclude_hv = 1,
		.sample_id_all = 1,
		.watermark = 1,
		/* The clock that JIT compilers stamp their code with. */
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

static void describe_samples(struct sampler *sampler, bool has_call_graphs)
{
	struct perf_event_attr *samples = &sampler->samples;
	*samples = common_attr(sampler, !target_is_by_cpu(sampler->target));
	samples->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_CPU;
	if (sampler->target->kind == TARGET_PROCESSES)
		samples->sample_type |= PERF_SAMPLE_ID;
	if (has_call_graphs)
		samples->sample_type |= PERF_SAMPLE_CALLCHAIN;
	if (sampler->cpu) {
		samples->sample_type |=
			PERF_SAMPLE_REGS_USER | (sampler->bpf ? 0 : PERF_SAMPLE_STACK_USER);
		samples->sample_regs_user = sampler->cpu->register_mask;
	}
	/* It is the kernel's default. Saying it lets a chain that reaches it be marked as cut. */
	int64_t depth;
	if (host_kernel_setting("perf_event_max_stack", &depth))
		samples->sample_max_stack = (uint16_t)MIN(depth, UINT16_MAX);
}

void event_plan_begin(struct sampler *sampler, bool has_call_graphs, size_t threads,
		      uint64_t most_descriptors)
{
	sampler->layout = choose_layout(sampler, threads, most_descriptors);
	struct perf_event_attr *sideband = &sampler->sideband;
	*sideband = common_attr(sampler, !sampler->layout.has_sideband_by_cpu);
	sideband->type = PERF_TYPE_SOFTWARE;
	sideband->config = PERF_COUNT_SW_DUMMY;
	sideband->exclude_kernel = 1;
	sideband->mmap = sideband->mmap2 = sideband->build_id = 1;
	sideband->comm = sideband->comm_exec = sideband->task = 1;
	sideband->ksymbol = sampler->target->kind == TARGET_SYSTEM;
	describe_samples(sampler, has_call_graphs);
	event_plan_describe(sampler);
}

void event_plan_describe(struct sampler *sampler)
{
	uint64_t whole_hz = 1000000000 / sampler->period_ns;
	for (size_t i = 0; i < sampler->events.count; i++) {
		struct opa_event *stored = &sampler->stored[i];
		*stored = sampler->events.items[i].stored;
		stored->counts_kernel &= !sampler->samples.exclude_kernel;
		if (stored->period)
			continue;
		stored->frequency_hz = sampler->frequency_hz;
		if (opa_event_is_time(stored))
			stored->period = sampler->period_ns;
		else
			stored->interval_ns = 1000000000 / (whole_hz ? whole_hz : 1);
	}
}

/* With an explicit COUNT, the user has chosen the period. Two counters would crowd out others. */
static bool cares_for_short_tasks(const struct sampler *sampler, size_t number)
{
	const struct event *event = &sampler->events.items[number];
	if (target_is_by_cpu(sampler->target) || !sampler->stored[number].frequency_hz)
		return false;
	return sampler->bpf
		       ? event->codes[0].type == PERF_TYPE_SOFTWARE || sampler->events.count == 1
		       : event_is_clock(event) || event_is_cycles(event);
}

static struct event_set *add_set(struct sampler *sampler, struct event_set set)
{
	struct event_set *added = arena_copy(&sampler->arena, &set, sizeof(set));
	array_push(&sampler->sets, added);
	return added;
}

static struct event_set sampling_set(const struct sampler *sampler, uint32_t number,
				     const struct event_code *code, int cpu)
{
	const struct opa_event *stored = &sampler->stored[number];
	struct perf_event_attr attr = sampler->samples;
	event_fill_attr(&sampler->events.items[number], code, &attr);
	attr.exclude_kernel = attr.exclude_callchain_kernel = !stored->counts_kernel;
	attr.freq = !stored->period;
	attr.sample_period = attr.freq ? 1000000000 / stored->interval_ns : stored->period;
	if (attr.freq || cares_for_short_tasks(sampler, number))
		attr.sample_type |= PERF_SAMPLE_PERIOD;
	/* Without stacks, nothing tells an idle CPU from one that is handling an interrupt. */
	attr.exclude_idle =
		opa_event_is_time(stored) && !(attr.sample_type & PERF_SAMPLE_CALLCHAIN);
	return (struct event_set){.role = ROLE_SAMPLING,
				  .attr = attr,
				  .cpu = cpu,
				  .event = number,
				  .may_change_period = stored->frequency_hz && !attr.freq};
}

/* The event then only runs the program, which writes the sample through an output event. */
static struct event_set with_program(const struct sampler *sampler, struct event_set set,
				     uint32_t tag)
{
	set.program_fd = sampler->bpf->program_fd;
	set.attr.sample_type = set.attr.sample_regs_user = 0;
	set.attr.watermark = 0;
	set.attr.wakeup_events = set.event | tag;
	return set;
}

static struct event_set output_set(const struct ring *ring, struct perf_event_attr attr)
{
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_BPF_OUTPUT;
	attr.config1 = attr.config2 = 0;
	attr.disabled = attr.inherit = attr.enable_on_exec = attr.freq = attr.exclude_idle = 0;
	attr.sample_period = 1;
	attr.sample_type &= ~(uint64_t)(PERF_SAMPLE_ID | PERF_SAMPLE_PERIOD);
	attr.sample_type |= PERF_SAMPLE_RAW;
	return (struct event_set){ROLE_BPF_OUTPUT, attr, ring->cpu, ring->event,
				  .output_fd = ring->fd};
}

static void plan_with_bpf(struct sampler *sampler, struct ring *ring, struct event_set set)
{
	ring->events = add_set(sampler, output_set(ring, set.attr));
	ring->bpf_losses =
		&sampler->bpf->losses[bpf_sampling_output(sampler->bpf, ring->cpu, ring->event)];
	if (target_is_by_cpu(sampler->target))
		add_set(sampler, with_program(sampler, set, 0));
	if (!cares_for_short_tasks(sampler, ring->event))
		return;
	set.role = ROLE_SHORT_TASKS;
	set.attr.inherit = set.attr.enable_on_exec = 0;
	if (event_is_cycles(&sampler->events.items[ring->event])) {
		set.attr.sample_period = fixed_period(&set.attr, 1);
		set.attr.freq = 0;
		set.may_change_period = true;
	}
	add_set(sampler, with_program(sampler, set, TAG_FOR_SHORT_TASKS));
}

static void add_sideband(struct perf_event_attr *attr, const struct perf_event_attr *sideband)
{
	attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = 1;
	attr->build_id = sideband->build_id;
}

static struct perf_event_attr switch_attr(struct perf_event_attr sideband)
{
	sideband.mmap = sideband.mmap2 = sideband.build_id = sideband.ksymbol = 0;
	sideband.comm = sideband.comm_exec = sideband.task = 0;
	sideband.context_switch = 1;
	return sideband;
}

void event_plan_ring(struct sampler *sampler, struct ring *ring)
{
	ring->events = ring->fast.events = NULL;
	ring->fast.factor = 0;
	if (ring->kind != SOURCE_SAMPLES) {
		const struct perf_event_attr attr = ring->kind == SOURCE_SWITCHES
							    ? switch_attr(sampler->sideband)
							    : sampler->sideband;
		ring->events = add_set(sampler, (struct event_set){ROLE_SIDEBAND, attr, ring->cpu,
								   .output_fd = ring->fd});
		if (sampler->layout.has_sideband_by_cpu && !target_is_by_cpu(sampler->target))
			ring->members = sampler->bpf->state;
		return;
	}
	const struct event_code *code =
		event_code_on(&sampler->events.items[ring->event], (uint32_t)ring->cpu);
	if (!code)
		return;
	ring->period = sampler->stored[ring->event].period;
	ring->interval_ns = sampler->stored[ring->event].interval_ns;
	ring->sampled_cpu = sampler->cpu;
	ring->tops = sampler->tops;
	struct event_set set = sampling_set(sampler, ring->event, code, ring->cpu);
	if (sampler->bpf) {
		plan_with_bpf(sampler, ring, set);
		return;
	}
	set.output_fd = ring->fd;
	if (sampler->layout.shares_rings && !ring->event)
		add_sideband(&set.attr, &sampler->sideband);
	ring->events = add_set(sampler, set);
	set.role = ROLE_SHORT_TASKS;
	if (sampler->layout.has_fast_events && cares_for_short_tasks(sampler, ring->event) &&
	    fast_sampling_plan(ring, sampler->frequency_hz, sampler->highest_hz, &set.attr))
		ring->fast.events = add_set(sampler, set);
}

/* With no ring to write to, one event can follow a thread over all CPUs. */
void event_plan_tasks(struct sampler *sampler)
{
	if (!sampler->bpf || target_is_by_cpu(sampler->target))
		return;
	for (uint32_t number = 0; number < sampler->events.count; number++) {
		const struct event *event = &sampler->events.items[number];
		uint32_t tag =
			(cares_for_short_tasks(sampler, number) ? TAG_RESTS_FOR_SHORT_TASKS : 0) |
			(sampler->target->kind == TARGET_PROCESSES ? TAG_NEEDS_SOURCE : 0);
		for (const struct event_code *code = event->codes;
		     code < event->codes + event->code_count; code++) {
			bool is_bound = code->cpus && sampler->binds_core_types;
			for (size_t i = 0; i < (is_bound ? code->cpu_count : 1); i++) {
				struct event_set set = sampling_set(
					sampler, number, code, is_bound ? (int)code->cpus[i] : -1);
				add_set(sampler, with_program(sampler, set, tag));
			}
		}
	}
}
