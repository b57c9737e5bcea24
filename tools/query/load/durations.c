#include "tools/query/load/durations.h"

#include <math.h>
#include <sys/param.h>

/* A shorter wait is seen only by chance, and stands for others too. */
#define SURELY_SEEN_NS 4e6
/* Even waits that are all alike differ by about this from one run to the next. */
#define LEAST_SPREAD 0.05

enum {
	JOIN_TOLERANCE_NS = 2000
};

void durations_deinit(struct durations *durations)
{
	array_deinit(&durations->open);
	map_deinit(&durations->open_by_thread);
	array_deinit(&durations->sums);
}

static void close_wait(struct durations *durations, struct profile *profile, struct open_wait *wait)
{
	if (!wait->length_ns)
		return;
	double length = (double)wait->length_ns;
	struct wait_sums *sums = array_slot(&durations->sums, wait->cell);
	sums->count++;
	sums->sum += length;
	sums->squares += length * length;
	sums->least_variance +=
		pow(fmin(length, SURELY_SEEN_NS), 2) + pow(LEAST_SPREAD * length, 2);
	struct node_waits *waits =
		array_slot(&profile->waits, profile->cells.items[wait->cell].node);
	waits->total_ns += wait->length_ns;
	waits->longest_ns = MAX(waits->longest_ns, wait->length_ns);
	wait->length_ns = 0;
}

void durations_add(struct durations *durations, struct profile *profile, uint32_t cell,
		   const struct opa_sample *sample, uint64_t offset_ns)
{
	if (sample->task->state != OPA_STATE_BLOCKED) {
		profile->cells.items[cell].cost.squares += pow((double)sample->weight, 2);
		return;
	}
	uint64_t key = map_pair((uint32_t)sample->task->pid, (uint32_t)sample->task->tid);
	if (!map_get(&durations->open_by_thread, key).number) {
		array_push(&durations->open, (struct open_wait){0});
		map_put_number(&durations->open_by_thread, key, durations->open.count);
	}
	struct open_wait *wait =
		&durations->open.items[map_get(&durations->open_by_thread, key).number - 1];
	uint64_t start_ns = offset_ns + sample->time_ns;
	if (wait->cell != cell ||
	    start_ns - wait->end_ns + JOIN_TOLERANCE_NS > 2 * JOIN_TOLERANCE_NS)
		close_wait(durations, profile, wait);
	*wait = (struct open_wait){cell, start_ns + sample->weight,
				   wait->length_ns + sample->weight};
}

void durations_finish(struct durations *durations, struct profile *profile)
{
	array_for_each(wait, &durations->open)
		close_wait(durations, profile, wait);
	for (size_t cell = 0; cell < durations->sums.count; cell++) {
		const struct wait_sums *sums = &durations->sums.items[cell];
		if (sums->count > 0)
			profile->cells.items[cell].cost.squares +=
				sums->least_variance +
				fmax(sums->squares - sums->sum * sums->sum / sums->count, 0);
	}
}
