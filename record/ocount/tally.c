#include "record/ocount/tally.h"

void reading_join(struct reading *whole, struct reading part)
{
	whole->count += part.count;
	whole->running_ns += part.running_ns;
	if (part.enabled_ns > whole->enabled_ns)
		whole->enabled_ns = part.enabled_ns;
}

void tally_add(struct tally *tally, struct reading reading)
{
	/* Joined counters are not read at one instant. */
	if (reading.running_ns > reading.enabled_ns)
		reading.enabled_ns = reading.running_ns;
	tally->sum.count += reading.count;
	tally->sum.enabled_ns += reading.enabled_ns;
	tally->sum.running_ns += reading.running_ns;
	/* Each at its own rate: a busy CPU says nothing of an idle one. */
	if (reading.running_ns)
		tally->missed += (long double)reading.count *
				 (long double)(reading.enabled_ns - reading.running_ns) /
				 (long double)reading.running_ns;
	else
		tally->unseen_ns += reading.enabled_ns;
}

/* A task that slept throughout has no enabled time, and its count really is zero. */
bool tally_is_known(const struct tally *tally)
{
	return tally->sum.running_ns || !tally->sum.enabled_ns;
}

double tally_percent_counted(const struct tally *tally)
{
	const struct reading *sum = &tally->sum;
	return sum->enabled_ns ? 100 * (double)sum->running_ns / (double)sum->enabled_ns : 100;
}

uint64_t tally_estimate(const struct tally *tally)
{
	const struct reading *sum = &tally->sum;
	long double estimate = (long double)sum->count + tally->missed;
	if (sum->running_ns)
		estimate += estimate * (long double)tally->unseen_ns /
			    (long double)(sum->enabled_ns - tally->unseen_ns);
	return estimate < UINT64_MAX ? (uint64_t)(estimate + 0.5L) : UINT64_MAX;
}
