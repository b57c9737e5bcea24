#include "tools/opview/waits.h"

#include <sys/param.h>

enum {
	MOST_TICKS = 20000,
	MOST_PIECES = 1000000,
	FINEST_TICK_NS = 10000,
};

/* A power of ten, so that every coarser tick of the page is a multiple of it. 0 for no cuts. */
static uint64_t choose_tick(const struct model *model)
{
	double total_ns = 0, end_ns = 0;
	array_for_each(sample, &model->samples) {
		if (!model_is_elapsed(model, sample))
			continue;
		total_ns += (double)sample->weight;
		end_ns = MAX(end_ns, (double)sample->time_ns + (double)sample->weight);
	}
	double least_ns = MAX(total_ns / MOST_PIECES, end_ns / MOST_TICKS);
	uint64_t tick_ns = FINEST_TICK_NS;
	while ((double)tick_ns < least_ns && tick_ns <= UINT64_MAX / 10)
		tick_ns *= 10;
	return end_ns > 0 ? tick_ns : 0;
}

void waits_cut(struct model *model)
{
	uint64_t tick_ns = model->least_tick_ns = choose_tick(model);
	for (size_t i = 0, count = model->samples.count; tick_ns && i < count; i++) {
		struct sample rest = model->samples.items[i];
		if (!model_is_elapsed(model, &rest))
			continue;
		for (uint64_t room_ns;
		     rest.weight > (room_ns = tick_ns - rest.time_ns % tick_ns);) {
			array_push(&model->samples,
				   (struct sample){rest.time_ns, room_ns, rest.track, rest.node});
			rest.time_ns += room_ns;
			rest.weight -= room_ns;
		}
		model->samples.items[i] = rest;
		model->last_ns = MAX(model->last_ns, rest.time_ns);
	}
}
