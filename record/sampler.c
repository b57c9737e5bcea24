#include "record/sampler.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <time.h>

#include "record/host.h"
#include "record/refusal.h"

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
	LARGEST_CHANGES_RING = 512 << 10,
	/* How long the recorder may be kept off the CPU: what we ask for, and what we insist on. */
	WANTED_SLACK_MS = 100,
	LEAST_SLACK_MS = 12,
	LEAST_SAMPLES_IN_RING = 16,
};

struct ring_sizes {
	size_t samples, changes;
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
}

static void describe_events(struct sampler *sampler, const struct sampler_request *request,
			    uint64_t frequency_hz)
{
	const struct perf_event_attr common = {
		.size = sizeof(common),
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.read_format = RING_FORMAT_LOST,
		.disabled = 1,
		.enable_on_exec = 1,
		.inherit = 1,
		.exclude_hv = 1,
		.sample_id_all = 1,
		.watermark = 1,
		/* The clock that JIT compilers stamp their code with. */
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
	struct perf_event_attr *changes = &sampler->changes;
	*changes = common;
	changes->type = PERF_TYPE_SOFTWARE;
	changes->config = PERF_COUNT_SW_DUMMY;
	changes->exclude_kernel = 1;
	changes->mmap = changes->mmap2 = changes->build_id = 1;
	changes->comm = changes->comm_exec = changes->task = 1;
	changes->wakeup_watermark = 1;

	struct perf_event_attr *samples = &sampler->samples;
	*samples = common;
	samples->type = PERF_TYPE_HARDWARE;
	samples->config = PERF_COUNT_HW_CPU_CYCLES;
	samples->freq = 1;
	samples->sample_freq = frequency_hz;
	samples->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;
	if (request->register_mask)
		samples->sample_type |=
			PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	samples->sample_regs_user = request->register_mask;
	sampler->event = (struct opa_event){
		.name = "cycles",
		.description = "CPU cycles",
		.weight_unit = "cycles",
		.frequency_hz = frequency_hz,
		.counts_kernel = true,
		.counts_user = true,
	};
}

static void use_cpu_clock(struct sampler *sampler)
{
	struct perf_event_attr *samples = &sampler->samples;
	sampler->event.name = "cpu-clock";
	sampler->event.description = "CPU time in nanoseconds";
	sampler->event.weight_unit = OPA_TIME_UNIT;
	sampler->event.period = 1000000000 / sampler->event.frequency_hz;
	samples->type = PERF_TYPE_SOFTWARE;
	samples->config = PERF_COUNT_SW_CPU_CLOCK;
	samples->freq = 0;
	samples->sample_period = sampler->event.period;
	samples->sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
}

/* Asks for less after the kernel has refused `attr`. False if there is nothing left to give up. */
static bool step_down(struct sampler *sampler, const struct perf_event_attr *attr, int refusal)
{
	struct perf_event_attr *samples = &sampler->samples;
	if (refusal == EMFILE || refusal == ENFILE || refusal == ESRCH)
		return false;
	if ((refusal == EACCES || refusal == EPERM) && !attr->exclude_kernel) {
		samples->exclude_kernel = samples->exclude_callchain_kernel = 1;
		sampler->event.counts_kernel = false;
	} else if (attr->type == PERF_TYPE_HARDWARE) {
		use_cpu_clock(sampler);
	} else if (refusal == EINVAL && attr->read_format) {
		samples->read_format = sampler->changes.read_format = 0; /* before Linux 6.0 */
	} else if (refusal == EINVAL && attr->build_id) {
		sampler->changes.build_id = 0; /* before Linux 5.12 */
	} else {
		return false;
	}
	return true;
}

/* Returns the description that the kernel refused, with errno set, or NULL. */
static const struct perf_event_attr *open_events(struct sampler *sampler, pid_t pid,
						 const struct id_list *cpus)
{
	const struct perf_event_attr *attrs[] = {&sampler->changes, &sampler->samples};
	close_rings(sampler);
	array_for_each(cpu, cpus) {
		for (size_t i = 0; i < COUNT_OF(attrs); i++) {
			struct ring ring;
			if (!ring_init(&ring, attrs[i], pid, (int)*cpu))
				return attrs[i];
			array_push(&sampler->rings, ring);
		}
	}
	return NULL;
}

static bool map_rings(struct sampler *sampler, struct ring_sizes sizes)
{
	array_for_each(ring, &sampler->rings)
		if (!ring_map(ring,
			      ring->attr == &sampler->samples ? sizes.samples : sizes.changes))
			return false;
	return true;
}

static size_t smallest_ring(void)
{
	return MAX(SMALLEST_RING, (size_t)getpagesize());
}

static struct ring_sizes sizes_with(size_t samples)
{
	return (struct ring_sizes){samples,
				   MAX(smallest_ring(), MIN(samples / 4, LARGEST_CHANGES_RING))};
}

static struct ring_sizes wanted_sizes(const struct sampler *sampler)
{
	uint64_t sample_size =
		sampler->samples.sample_regs_user ? LARGEST_STACK_COPY : FLAT_SAMPLE_SIZE;
	uint64_t wanted = sample_size * sampler->event.frequency_hz * WANTED_SLACK_MS / 1000;
	size_t size = PREFERRED_LEAST_RING;
	while (size < wanted && size < LARGEST_RING && 2 * size * sampler->cpu_count <= ALL_RINGS)
		size *= 2;
	return sizes_with(size);
}

static bool shrink(struct ring_sizes *sizes)
{
	if (sizes->changes > MAX(smallest_ring(), sizes->samples / 32))
		sizes->changes /= 2;
	else if (sizes->samples > smallest_ring())
		*sizes = sizes_with(sizes->samples / 2);
	else
		return false;
	return true;
}

static void fit_samples_to_ring(struct sampler *sampler, size_t ring_size)
{
	uint64_t held =
		MAX(LEAST_SAMPLES_IN_RING, sampler->event.frequency_hz * LEAST_SLACK_MS / 1000);
	uint64_t copy = MAX(SMALLEST_STACK_COPY, MIN(ring_size / held, LARGEST_STACK_COPY));
	if (sampler->samples.sample_regs_user)
		sampler->samples.sample_stack_user = (uint32_t)copy & ~7U;
	sampler->samples.wakeup_watermark = (uint32_t)ring_size / 4;
}

static struct error *open_rings(struct sampler *sampler, pid_t pid, const struct id_list *cpus)
{
	for (struct ring_sizes sizes = wanted_sizes(sampler);;) {
		fit_samples_to_ring(sampler, sizes.samples);
		const struct perf_event_attr *refused = open_events(sampler, pid, cpus);
		if (!refused && map_rings(sampler, sizes))
			return NULL;
		int refusal = errno;
		/* Explaining a refusal takes a descriptor, and they may be what ran out. */
		close_rings(sampler);
		if (refused && !step_down(sampler, refused, refusal))
			return refusal_to_open(refusal, 2 * cpus->count);
		if (!refused && !shrink(&sizes))
			return refusal_to_map(refusal,
					      2 * cpus->count *
						      (smallest_ring() + (size_t)getpagesize()));
	}
}

static struct error *choose_frequency(uint64_t requested_hz, uint64_t *ret)
{
	int64_t highest_hz;
	if (!host_kernel_setting("perf_event_max_sample_rate", &highest_hz) || highest_hz < 1)
		highest_hz = 100000;
	*ret = requested_hz ? requested_hz : MIN(DEFAULT_FREQUENCY_HZ, (uint64_t)highest_hz);
	if (*ret > (uint64_t)highest_hz)
		return error_create("cannot sample at %" PRIu64
				    " Hz: kernel.perf_event_max_sample_rate allows %" PRId64
				    "; give a lower -F, or raise that with sysctl",
				    *ret, highest_hz);
	return NULL;
}

static void note_choices(const struct sampler *sampler, struct notes *notes)
{
	bool has_counter = sampler->samples.type == PERF_TYPE_HARDWARE;
	notes_add(notes, "sampling %s at %" PRIu64 " Hz%s", sampler->event.name,
		  sampler->event.frequency_hz,
		  has_counter ? "" : " (no hardware cycle counter is available)");
	if (!sampler->event.counts_kernel)
		notes_add(notes,
			  "recording user space only: the kernel takes root, CAP_PERFMON, or "
			  "kernel.perf_event_paranoid at 1 or less");
	uint32_t copy = sampler->samples.sample_stack_user;
	if (copy && copy < LARGEST_STACK_COPY)
		notes_add(notes,
			  "stacks deeper than %u bytes will be cut, for want of buffer space; a "
			  "lower -F "
			  "or more locked memory (ulimit -l) allows more",
			  copy);
}

struct error *sampler_init(struct sampler *sampler, const struct sampler_request *request,
			   struct notes *notes)
{
	*sampler = (struct sampler){0};
	uint64_t frequency_hz;
	TRY(choose_frequency(request->frequency_hz, &frequency_hz));
	describe_events(sampler, request, frequency_hz);

	struct rlimit descriptors;
	if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
		descriptors.rlim_cur = descriptors.rlim_max;
		setrlimit(RLIMIT_NOFILE, &descriptors);
	}
	AUTO(id_list_deinit) struct id_list cpus = {0};
	TRY(host_online_cpus(&cpus));
	sampler->cpu_count = cpus.count;
	TRY(open_rings(sampler, request->pid, &cpus));
	note_choices(sampler, notes);
	return NULL;
}
