#include "record/capture/ring_sizes.h"

#include <sys/param.h>

#include "format/archive/types.h"
#include "record/bpf/kernel/shared.h"

enum {
	GUESSED_FREQUENCY_HZ = 1000,
	SMALLEST_STACK_COPY = 1024,
	FLAT_SAMPLE_SIZE = 64,
	/* Generous for a sample with only the used part of its stack. */
	USED_STACK_SAMPLE_SIZE = 32 << 10,
	SMALLEST_RING = 16 << 10,
	PREFERRED_LEAST_RING = 1 << 20,
	LARGEST_RING = 64 << 20,
	/* All rings together may take this much, or that part of the machine's memory. */
	ALL_RINGS = 256 << 20,
	MEMORY_PARTS = 64,
	LARGEST_SIDEBAND_RING = 512 << 10,
	LARGEST_SWITCH_RING = 2 << 20,
	/* How long the recorder may be kept off the CPU: what we ask for, and what we insist on. */
	WANTED_SLACK_MS = 100,
	/* Each wake-up empties all rings. Room for this many keeps wake-ups rare. */
	WANTED_SAMPLES_IN_RINGS = 128,
	LEAST_SLACK_MS = 12,
	LEAST_SAMPLES_IN_RING = 16,
};

/* To guess how often an event with a count will fire. */
#define HARDWARE_EVENTS_A_SECOND UINT64_C(3000000000)

/* Of the busiest event, on a busy CPU. */
static uint64_t expected_rate(const struct sampler *sampler)
{
	uint64_t highest = 1;
	for (size_t i = 0; i < sampler->events.count; i++) {
		const struct opa_event *event = &sampler->stored[i];
		uint64_t rate = event->frequency_hz ? event->frequency_hz : GUESSED_FREQUENCY_HZ;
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

static void set_sizes(struct sampler *sampler, size_t size)
{
	sampler->sample_ring_size = size;
	sampler->sideband_ring_size = MAX(smallest_ring(), MIN(size / 4, LARGEST_SIDEBAND_RING));
	uint64_t in_slack = expected_rate(sampler) * LEAST_SLACK_MS / 1000;
	uint64_t held = MAX(LEAST_SAMPLES_IN_RING, in_slack);
	uint64_t copy = MAX(SMALLEST_STACK_COPY, MIN(size / held, LARGEST_STACK_COPY));
	if (sampler->samples.sample_type & PERF_SAMPLE_STACK_USER)
		sampler->samples.sample_stack_user = (uint32_t)copy & ~7U;
}

void ring_sizes_choose(struct sampler *sampler, uint64_t memory_size)
{
	bool copies_used_part = sampler->cpu && sampler->bpf;
	uint64_t sample_size = copies_used_part ? USED_STACK_SAMPLE_SIZE
			       : sampler->cpu   ? LARGEST_STACK_COPY
						: FLAT_SAMPLE_SIZE;
	uint64_t in_slack = expected_rate(sampler) * WANTED_SLACK_MS / 1000;
	uint64_t wanted =
		sample_size * MAX(in_slack, WANTED_SAMPLES_IN_RINGS / sampler->cores.count);
	uint64_t allowed = MAX(ALL_RINGS, memory_size / MEMORY_PARTS) /
			   (sampler->cores.count * sampler->events.count);
	/* The deepest stack must fit beside the others that wait. */
	size_t size = copies_used_part ? 2 * DEEPEST_STACK : PREFERRED_LEAST_RING;
	while (size < wanted && size < LARGEST_RING && 2 * size <= allowed)
		size *= 2;
	set_sizes(sampler, size);
}

bool ring_sizes_shrink(struct sampler *sampler)
{
	if (sampler->sideband_ring_size > MAX(smallest_ring(), sampler->sample_ring_size / 32))
		sampler->sideband_ring_size /= 2;
	else if (sampler->sample_ring_size > smallest_ring())
		set_sizes(sampler, sampler->sample_ring_size / 2);
	else
		return false;
	return true;
}

size_t ring_size_for(const struct sampler *sampler, enum source_kind kind)
{
	if (kind == SOURCE_SWITCHES)
		return MAX(smallest_ring(),
			   MIN(sampler->sample_ring_size / 2, LARGEST_SWITCH_RING));
	return kind == SOURCE_SAMPLES ? sampler->sample_ring_size : sampler->sideband_ring_size;
}

size_t ring_sizes_least_locked(const struct sampler *sampler)
{
	return (1 + sampler->is_wall + sampler->events.count) * sampler->cores.count *
	       (smallest_ring() + (size_t)getpagesize());
}
