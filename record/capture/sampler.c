#include "record/capture/sampler.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/param.h>
#include <time.h>

#include "format/base/map.h"
#include "record/capture/attach.h"
#include "record/capture/fast_sampling.h"
#include "record/capture/period.h"
#include "record/events/open_error.h"
#include "record/os/host.h"
#include "record/stream/perf_record.h"

enum {
	DEFAULT_FREQUENCY_HZ = 1000,
	/* The kernel's limit. It copies only as far as the stack goes, but the ring pays for all.
	 */
	LARGEST_STACK_COPY = 65528,
	SMALLEST_STACK_COPY = 1024,
	FLAT_SAMPLE_SIZE = 64,
	SMALLEST_RING = 16 << 10,
	PREFERRED_LEAST_RING = 1 << 20,
	LARGEST_RING = 64 << 20,
	ALL_RINGS = 256 << 20,
	LARGEST_SIDEBAND_RING = 512 << 10,
	/* How long the recorder may be kept off the CPU: what we ask for, and what we insist on. */
	WANTED_SLACK_MS = 100,
	/* Each wake-up empties all rings. Room for this many keeps wake-ups rare. */
	WANTED_SAMPLES_IN_RINGS = 128,
	LEAST_SLACK_MS = 12,
	LEAST_SAMPLES_IN_RING = 16,
};

/* To guess how often an event with a count will fire. */
#define HARDWARE_EVENTS_A_SECOND UINT64_C(3000000000)

struct ring_sizes {
	size_t samples, sideband;
};

static void close_rings(struct sampler *sampler)
{
	array_for_each(ring, &sampler->rings)
		ring_deinit(ring);
	sampler->rings.count = 0;
}

void sampler_deinit(struct sampler *sampler)
{
	close_rings(sampler);
	array_deinit(&sampler->rings);
	array_deinit(&sampler->sources);
	deep_stacks_deinit(&sampler->deep_stacks);
	array_deinit(&sampler->events);
	arena_deinit(&sampler->arena);
}

static void describe_rings(struct sampler *sampler, const struct sampler_request *request)
{
	enum target_kind kind = request->target->kind;
	const struct perf_event_attr common = {
		.size = sizeof(common),
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_READ_LOST,
		.disabled = 1,
		.enable_on_exec = kind == TARGET_COMMAND,
		.inherit = !target_is_by_cpu(request->target),
		.exclude_hv = 1,
		.sample_id_all = 1,
		.watermark = 1,
		/* The clock that JIT compilers stamp their code with. */
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
	struct perf_event_attr *sideband = &sampler->sideband;
	*sideband = common;
	sideband->type = PERF_TYPE_SOFTWARE;
	sideband->config = PERF_COUNT_SW_DUMMY;
	sideband->exclude_kernel = 1;
	sideband->mmap = sideband->mmap2 = sideband->build_id = 1;
	sideband->comm = sideband->comm_exec = sideband->task = 1;
	sideband->ksymbol = kind == TARGET_SYSTEM;
	sideband->wakeup_watermark = 1;

	struct perf_event_attr *samples = &sampler->samples;
	*samples = common;
	samples->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_CPU;
	if (kind == TARGET_PROCESSES)
		samples->sample_type |= PERF_SAMPLE_ID;
	if (request->has_call_graphs)
		samples->sample_type |= PERF_SAMPLE_CALLCHAIN;
	if (request->cpu) {
		samples->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		samples->sample_regs_user = request->cpu->register_mask;
	}
	/* It is the kernel's default. Saying it lets a chain that reaches it be marked as cut. */
	int64_t depth;
	if (host_kernel_setting("perf_event_max_stack", &depth))
		samples->sample_max_stack = (uint16_t)MIN(depth, UINT16_MAX);
}

static void describe_events(struct sampler *sampler)
{
	for (size_t i = 0; i < sampler->events.count; i++) {
		struct opa_event *stored = &sampler->stored[i];
		*stored = sampler->events.items[i].stored;
		stored->counts_kernel &= !sampler->samples.exclude_kernel;
		if (!stored->period)
			stored->frequency_hz = sampler->frequency_hz;
		if (!stored->period && opa_event_is_time(stored))
			stored->period = sampler->period_ns;
		if (!stored->period)
			stored->interval_ns = 1000000000 / MAX(1000000000 / sampler->period_ns, 1);
	}
}

/* With an explicit COUNT, the user has chosen the period. */
static bool may_sample_fast(const struct sampler *sampler, size_t number)
{
	const struct event *event = &sampler->events.items[number];
	return !target_is_by_cpu(sampler->target) && sampler->stored[number].frequency_hz &&
	       (event_is_clock(event) || event_is_cycles(event));
}

static struct error *use_default_event(struct sampler *sampler, const char *name)
{
	sampler->has_default_event = true;
	sampler->events.count = 0;
	return events_parse(name, EVENT_SAMPLED, &sampler->arena, &sampler->events);
}

static struct perf_event_attr attr_of(const struct sampler *sampler, size_t number,
				      const struct event_code *code)
{
	const struct opa_event *stored = &sampler->stored[number];
	struct perf_event_attr attr = sampler->samples;
	event_fill_attr(&sampler->events.items[number], code, &attr);
	attr.exclude_kernel = attr.exclude_callchain_kernel = !stored->counts_kernel;
	attr.freq = !stored->period;
	attr.sample_period = attr.freq ? 1000000000 / stored->interval_ns : stored->period;
	if (attr.freq || may_sample_fast(sampler, number))
		attr.sample_type |= PERF_SAMPLE_PERIOD;
	/* Without stacks, nothing tells an idle CPU from one that is handling an interrupt. */
	attr.exclude_idle =
		opa_event_is_time(stored) && !(attr.sample_type & PERF_SAMPLE_CALLCHAIN);
	return attr;
}

static bool is_kernel_wanted(const struct sampler *sampler)
{
	array_for_each(event, &sampler->events)
		if (event->insists_on_kernel || !event->stored.counts_user)
			return true;
	return false;
}

/* Asks for less after the kernel has refused `attr`. False if there is nothing left to give up. */
static bool step_down(struct sampler *sampler, const struct perf_event_attr *attr, int errnum)
{
	struct perf_event_attr *samples = &sampler->samples;
	if (errnum == EMFILE || errnum == ENFILE || errnum == ESRCH)
		return false;
	if ((errnum == EACCES || errnum == EPERM) && !attr->exclude_kernel &&
	    !is_kernel_wanted(sampler)) {
		samples->exclude_kernel = 1;
	} else if (attr->type != PERF_TYPE_SOFTWARE && sampler->has_default_event) {
		error_destroy(use_default_event(sampler, EVENT_FALLBACK));
	} else if (errnum == EINVAL && attr->read_format & PERF_READ_LOST) {
		/* before Linux 6.0 */
		samples->read_format = sampler->sideband.read_format =
			PERF_FORMAT_TOTAL_TIME_RUNNING;
	} else if (errnum == EINVAL && attr->build_id) {
		sampler->sideband.build_id = 0; /* before Linux 5.12 */
	} else if (errnum == EINVAL && attr->ksymbol) {
		sampler->sideband.ksymbol = 0; /* before Linux 5.1 */
	} else {
		return false;
	}
	return true;
}

static bool add_ring(struct sampler *sampler, struct ring *ring)
{
	const struct target *target = sampler->target;
	/* The rings for running processes are held by idle events on ourselves. */
	const int targets[] = {[TARGET_COMMAND] =
				       target->pids.count ? (int)target->pids.items[0] : 0,
			       [TARGET_PROCESSES] = 0,
			       [TARGET_CGROUP] = target->cgroup_fd,
			       [TARGET_SYSTEM] = -1};
	if (!ring_open(ring, targets[target->kind],
		       target->kind == TARGET_CGROUP ? PERF_FLAG_PID_CGROUP : 0))
		return false;
	array_push(&sampler->rings, *ring);
	return true;
}

/* On failure errno is set, and `last` is the ring that the kernel refused. */
static bool open_events(struct sampler *sampler, const struct id_list *cpus, struct ring *last)
{
	close_rings(sampler);
	array_for_each(cpu, cpus) {
		*last = (struct ring){
			.kind = SOURCE_SIDEBAND, .attr = sampler->sideband, .cpu = (int)*cpu};
		if (!add_ring(sampler, last))
			return false;
		for (uint32_t i = 0; i < sampler->events.count; i++) {
			const struct event_code *code =
				event_code_on(&sampler->events.items[i], *cpu);
			if (!code)
				continue;
			*last = (struct ring){.kind = SOURCE_SAMPLES,
					      .attr = attr_of(sampler, i, code),
					      .cpu = (int)*cpu,
					      .event = i};
			if (!add_ring(sampler, last))
				return false;
		}
	}
	return true;
}

static bool map_rings(struct sampler *sampler, struct ring_sizes sizes)
{
	array_for_each(ring, &sampler->rings)
		if (!ring_map(ring, ring->kind == SOURCE_SAMPLES ? sizes.samples : sizes.sideband))
			return false;
	return true;
}

/* Of the busiest event, on a busy CPU. */
static uint64_t expected_rate(const struct sampler *sampler)
{
	uint64_t highest = 1;
	for (size_t i = 0; i < sampler->events.count; i++) {
		const struct opa_event *event = &sampler->stored[i];
		uint64_t rate = event->frequency_hz ? event->frequency_hz : DEFAULT_FREQUENCY_HZ;
		if (!event->frequency_hz && opa_event_is_time(event))
			rate = 1000000000 / event->period;
		else if (!event->frequency_hz &&
			 sampler->events.items[i].codes[0].type != PERF_TYPE_SOFTWARE)
			rate = MIN(HARDWARE_EVENTS_A_SECOND / event->period, 100000);
		highest = MAX(highest, rate);
	}
	return highest;
}

static size_t smallest_ring(void)
{
	return MAX(SMALLEST_RING, (size_t)getpagesize());
}

static struct ring_sizes sizes_with(size_t samples)
{
	return (struct ring_sizes){samples,
				   MAX(smallest_ring(), MIN(samples / 4, LARGEST_SIDEBAND_RING))};
}

static struct ring_sizes wanted_sizes(const struct sampler *sampler)
{
	uint64_t sample_size =
		sampler->samples.sample_regs_user ? LARGEST_STACK_COPY : FLAT_SAMPLE_SIZE;
	uint64_t in_slack = expected_rate(sampler) * WANTED_SLACK_MS / 1000;
	uint64_t wanted = sample_size * MAX(in_slack, WANTED_SAMPLES_IN_RINGS / sampler->cpu_count);
	size_t size = PREFERRED_LEAST_RING;
	while (size < wanted && size < LARGEST_RING &&
	       2 * size * sampler->cpu_count * sampler->events.count <= ALL_RINGS)
		size *= 2;
	return sizes_with(size);
}

static bool shrink(struct ring_sizes *sizes)
{
	if (sizes->sideband > MAX(smallest_ring(), sizes->samples / 32))
		sizes->sideband /= 2;
	else if (sizes->samples > smallest_ring())
		*sizes = sizes_with(sizes->samples / 2);
	else
		return false;
	return true;
}

static void fit_samples_to_ring(struct sampler *sampler, size_t ring_size)
{
	uint64_t in_slack = expected_rate(sampler) * LEAST_SLACK_MS / 1000;
	uint64_t held = MAX(LEAST_SAMPLES_IN_RING, in_slack);
	uint64_t copy = MAX(SMALLEST_STACK_COPY, MIN(ring_size / held, LARGEST_STACK_COPY));
	if (sampler->samples.sample_regs_user)
		sampler->samples.sample_stack_user = (uint32_t)copy & ~7U;
	sampler->samples.wakeup_watermark = (uint32_t)ring_size / 4;
}

static struct error *explain(const struct sampler *sampler, const struct ring *refused, int errnum,
			     size_t ring_count)
{
	const struct event *event = &sampler->events.items[refused->event];
	bool is_sampling = refused->kind == SOURCE_SAMPLES;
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
	return target_is_by_cpu(sampler->target) ? open_error_explain_by_cpu(errnum, ring_count)
						 : open_error_explain("record", errnum, ring_count);
}

/* A CPU may go offline between our reading the list and opening its events. */
static bool drop_offline_cpu(struct id_list *cpus, int cpu, struct notes *notes)
{
	size_t kept = 0;
	array_for_each(other, cpus)
		if (*other != (uint32_t)cpu)
			cpus->items[kept++] = *other;
	cpus->count = kept;
	notes_add(notes, "warning: CPU %d is offline, and is not sampled", cpu);
	return kept;
}

static struct error *open_rings(struct sampler *sampler, struct id_list *cpus, struct notes *notes)
{
	size_t ring_count = (1 + sampler->events.count) * cpus->count;
	describe_events(sampler);
	for (struct ring_sizes sizes = wanted_sizes(sampler);; describe_events(sampler)) {
		fit_samples_to_ring(sampler, sizes.samples);
		struct ring last = {0};
		bool is_open = open_events(sampler, cpus, &last);
		if (is_open && map_rings(sampler, sizes))
			return NULL;
		int errnum = errno;
		/* Explaining a refusal takes a descriptor, and they may be what ran out. */
		close_rings(sampler);
		if (is_open && !shrink(&sizes))
			return open_error_explain_mmap(
				errnum, ring_count * (smallest_ring() + (size_t)getpagesize()));
		bool is_offline = errnum == ENODEV && last.kind == SOURCE_SIDEBAND;
		if (!is_open && !(is_offline ? drop_offline_cpu(cpus, last.cpu, notes)
					     : step_down(sampler, &last.attr, errnum)))
			return explain(sampler, &last, errnum, ring_count);
	}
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

static struct error *choose_frequency(struct sampler *sampler, uint64_t requested_hz)
{
	int64_t highest_hz;
	if (!host_kernel_setting("perf_event_max_sample_rate", &highest_hz) || highest_hz < 1)
		highest_hz = 100000;
	sampler->highest_hz = (uint64_t)highest_hz;
	sampler->frequency_hz =
		requested_hz ? requested_hz : MIN(DEFAULT_FREQUENCY_HZ, sampler->highest_hz);
	if (sampler->frequency_hz > sampler->highest_hz)
		return error_create("cannot sample at %" PRIu64
				    " Hz: kernel.perf_event_max_sample_rate allows %" PRId64
				    "; give a lower -F, or raise that with sysctl",
				    sampler->frequency_hz, highest_hz);
	sampler->period_ns = period_for_frequency(sampler->frequency_hz);
	return NULL;
}

static struct error *attach_tasks(struct sampler *sampler, struct notes *notes)
{
	const struct target *target = sampler->target;
	array_for_each(ring, &sampler->rings)
		if (ring->kind == SOURCE_SAMPLES && may_sample_fast(sampler, ring->event))
			fast_sampling_plan(ring, sampler->frequency_hz, sampler->highest_hz);
	if (target->kind == TARGET_PROCESSES)
		return attach_processes(&sampler->rings, &target->pids, notes);
	/* Without its fast event, a ring goes on at the usual rate. */
	pid_t pid = target->pids.count ? (pid_t)target->pids.items[0] : 0;
	array_for_each(ring, &sampler->rings)
		if (ring->fast.factor && !ring_add_fast_event(ring, pid))
			ring->fast.factor = 0;
	return NULL;
}

/* Not for whole CPUs, which would all contend for its one ring. */
static void copy_deep_stacks(struct sampler *sampler, const struct sampled_cpu *cpu)
{
	if (!cpu || target_is_by_cpu(sampler->target) ||
	    sampler->samples.sample_stack_user < LARGEST_STACK_COPY ||
	    !deep_stacks_init(&sampler->deep_stacks, cpu->stack_pointer_at))
		return;
	bool is_attached = false;
	array_for_each(ring, &sampler->rings)
		if (ring->kind == SOURCE_SAMPLES)
			is_attached |= ring_attach_program(ring, sampler->deep_stacks.program_fd);
	if (is_attached)
		array_push(&sampler->sources, deep_stacks_source(&sampler->deep_stacks));
	else
		deep_stacks_deinit(&sampler->deep_stacks);
}

static void trim_stacks(struct sampler *sampler, const struct sampled_cpu *cpu)
{
	if (!cpu)
		return;
	sampler->tops = sampler->deep_stacks.tops;
	if (!sampler->tops)
		sampler->tops = arena_zeroed(&sampler->arena, sizeof(*sampler->tops));
	array_for_each(ring, &sampler->rings) {
		ring->sampled_cpu = cpu;
		ring->tops = sampler->tops;
	}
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
	for (size_t i = 0; i < sampler->events.count; i++) {
		const struct opa_event *event = &sampler->stored[i];
		if (event->frequency_hz)
			notes_add(notes, "sampling %s at %" PRIu64 " Hz%s", event->name,
				  event->frequency_hz,
				  sampler->has_default_event && opa_event_is_time(event)
					  ? " (no hardware cycle counter is available)"
					  : "");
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
	uint32_t copy = sampler->samples.sample_stack_user;
	if (copy && copy < LARGEST_STACK_COPY)
		notes_add(notes,
			  "stacks deeper than %u bytes will be cut, for want of buffer space; a "
			  "lower -F or more locked memory (ulimit -l) allows more",
			  copy);
}

struct error *sampler_init(struct sampler *sampler, const struct sampler_request *request,
			   struct notes *notes)
{
	*sampler = (struct sampler){.target = request->target};
	TRY(choose_frequency(sampler, request->frequency_hz));
	describe_rings(sampler, request);
	array_for_each(event, &request->events)
		array_push(&sampler->events, *event);
	if (!sampler->events.count)
		TRY(use_default_event(sampler, EVENT_DEFAULT));

	host_allow_most_descriptors();
	AUTO(id_list_deinit) struct id_list cpus = {0};
	TRY(host_online_cpus(&cpus));
	add_own_cpus(&cpus);
	sampler->cpu_count = cpus.count;
	TRY(open_rings(sampler, &cpus, notes));
	/* Only now is it known what the default event is. */
	TRY(check_periods(sampler));
	TRY(attach_tasks(sampler, notes));
	array_for_each(ring, &sampler->rings)
		array_push(&sampler->sources, ring_source(ring));
	copy_deep_stacks(sampler, request->cpu);
	trim_stacks(sampler, request->cpu);
	note_choices(sampler, notes);
	return NULL;
}

static void start_rings(const struct sampler *sampler, enum source_kind kind,
			struct notes *warnings)
{
	array_for_each(ring, &sampler->rings)
		if (ring->kind == kind && !ring_start(ring))
			notes_add(warnings, "the kernel would not start an event on CPU %d: %s",
				  ring->cpu, strerror(errno));
}

void sampler_start_sideband(const struct sampler *sampler, struct notes *warnings)
{
	start_rings(sampler, SOURCE_SIDEBAND, warnings);
}

void sampler_start(const struct sampler *sampler, struct notes *warnings)
{
	start_rings(sampler, SOURCE_SIDEBAND, warnings);
	start_rings(sampler, SOURCE_SAMPLES, warnings);
}

void sampler_note_missed_cpus(const struct sampler *sampler, struct notes *notes)
{
	AUTO(id_list_deinit) struct id_list online = {0};
	AUTO(map_deinit) struct map sampled = {0};
	error_destroy(host_online_cpus(&online));
	array_for_each(ring, &sampler->rings)
		map_put_number(&sampled, (uint64_t)ring->cpu, true);
	array_for_each(cpu, &online)
		if (!map_get(&sampled, *cpu).number)
			notes_add(notes, "CPU %u came online after the start, and is not sampled",
				  *cpu);
}
