#include "record/capture/fast_sampling.h"

#include <sys/param.h>

#include "record/capture/period.h"

enum {
	MAX_FACTOR = PERIOD_STEP_NS,
	MAX_RATE_HZ = 16000,
	/* How long the recorder may be kept off the CPU, and the least stack that is worth it. */
	SLACK_MS = 20,
	LEAST_STACK_COPY = 8 << 10,
	FLAT_SAMPLE_SIZE = 256,

	/* Either is enough to judge by. */
	JUDGED_EXITS = 16,
	JUDGED_SAMPLES = 128,
	/* A task that ends leaves half a period unsampled, on average. */
	SAMPLES_FOR_AN_EXIT_TO_START = 4,
	SAMPLES_FOR_AN_EXIT_TO_STOP = 8,
	/* Speed is not worth lost samples or cut stacks. */
	MOST_HARM_PERCENT = 10,
	PAUSE_SAMPLES = 256,
	/* A task that is being born during a switch keeps the state from before it. */
	REPEATS = 2,
};

#define CYCLES_A_SECOND UINT64_C(3000000000)

/* With a frequency, each new task or waking CPU would spend its time in ramping up. */
uint64_t fixed_period(const struct perf_event_attr *attr, unsigned factor)
{
	return (attr->freq ? CYCLES_A_SECOND / attr->sample_freq : attr->sample_period) / factor;
}

bool fast_sampling_plan(struct ring *ring, uint64_t frequency_hz, uint64_t highest_hz,
			struct perf_event_attr *attr)
{
	for (unsigned factor = MAX_FACTOR; factor > 1; factor /= 2) {
		uint64_t rate_hz = frequency_hz * factor;
		uint64_t room = ring->size / MAX(rate_hz * SLACK_MS / 1000, 1);
		if (rate_hz > MIN(MAX_RATE_HZ, highest_hz / 2) ||
		    room < (attr->sample_stack_user ? LEAST_STACK_COPY : FLAT_SAMPLE_SIZE))
			continue;
		attr->sample_stack_user = (uint32_t)MIN(attr->sample_stack_user, room) & ~7U;
		attr->sample_period = fixed_period(attr, factor);
		attr->freq = attr->enable_on_exec = 0;
		ring->fast.factor = factor;
		ring->fast.seed = (unsigned)ring->cpu + (unsigned)getpid();
		return true;
	}
	return false;
}

static bool is_wanted(struct fast_sampling *fast, struct fast_evidence now)
{
	uint64_t samples = now.samples - fast->judged.samples;
	uint64_t exits = now.exits - fast->judged.exits;
	uint64_t harm =
		now.lost - fast->judged.lost + now.overlong_stacks - fast->judged.overlong_stacks;
	if (100 * harm > MOST_HARM_PERCENT * MAX(samples, JUDGED_SAMPLES))
		fast->paused_until_samples = now.samples + MAX(PAUSE_SAMPLES, 32 * harm);
	/* With no samples, the pause would never end. */
	if (fast->paused_until_samples > now.samples + exits / SAMPLES_FOR_AN_EXIT_TO_STOP) {
		fast->paused_until_samples -= exits / SAMPLES_FOR_AN_EXIT_TO_STOP;
		return false;
	}
	return samples <
	       exits * (fast->factor ? SAMPLES_FOR_AN_EXIT_TO_STOP : SAMPLES_FOR_AN_EXIT_TO_START);
}

void fast_sampling_update(struct fast_sampling *fast, struct ring_list *rings,
			  struct fast_evidence evidence)
{
	if (evidence.exits < fast->judged.exits + JUDGED_EXITS &&
	    evidence.samples < fast->judged.samples + JUDGED_SAMPLES)
		return;
	array_for_each(ring, rings)
		evidence.lost += (*ring)->fast.overflow;
	bool is_fast = is_wanted(fast, evidence);
	fast->judged = evidence;
	if (is_fast != (fast->factor != 0))
		fast->repeats_left = 1 + REPEATS;
	if (!fast->repeats_left)
		return;
	fast->repeats_left--;
	fast->factor = 0;
	array_for_each(ring, rings) {
		ring_set_fast(*ring, is_fast);
		if (is_fast)
			fast->factor = MAX(fast->factor, (*ring)->fast.factor);
	}
}
