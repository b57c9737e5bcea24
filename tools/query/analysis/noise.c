#include "tools/query/analysis/noise.h"

#include <math.h>

/* The chance that sampling alone marks any row of a report. Rows share it by their size. */
#define FALSE_ALARM_RATE 0.05

/* A machine's speed differs from run to run by up to about this, for all functions alike. */
#define MAX_DRIFT 1.05
/* The other rows show that drift only if they are at least this part of the profile. */
#define LEAST_WITNESS 0.2

double measurement_cost(struct measurement measurement)
{
	return (double)measurement.cost.weight / measurement.divisor;
}

/* The weight of equal samples whose sum would vary as much as the sum of these does. */
static double effective_weight(struct cost cost)
{
	return cost.weight ? cost.squares / (double)cost.weight : 0;
}

/* A few heavy samples decide a row's variance, and a side may have missed them by chance. */
static double row_weight(struct measurement own, struct measurement other)
{
	if (!own.has_varying_weights || !own.cost.weight)
		return fmax(effective_weight(own.whole),
			    own.has_varying_weights ? effective_weight(other.cost) : 0);
	/*
	 * The kernel starts each task on the same short periods, so like tasks are sampled at the
	 * same few places. Those light samples tell no more than one of the usual weight would.
	 */
	double least = own.has_adaptive_period ? effective_weight(own.whole) : 0;
	return fmax(fmax(effective_weight(own.cost), least),
		    other.has_varying_weights ? effective_weight(other.cost) : 0);
}

/* Of a split this far from `new_chance`, or further, if each sample fell to a side by lot. */
static double chance_of_split(double old_samples, double new_samples, double new_chance)
{
	double samples = old_samples + new_samples;
	double excess = fmax(fabs(new_samples - samples * new_chance) - 0.5, 0);
	/* The larger variance keeps the normal curve cautious when the periods differ much. */
	double variance = fmax(samples * new_chance * (1 - new_chance),
			       old_samples * new_chance * new_chance +
				       new_samples * (1 - new_chance) * (1 - new_chance));
	return erfc(excess / sqrt(2 * variance));
}

/* The factor by which the row may have grown just because everything else did. */
static double drift_upwards(struct measurement from, struct measurement to)
{
	if (from.is_total)
		return MAX_DRIFT;
	double rest_from = (double)(from.whole.weight - from.cost.weight);
	double rest_to = (double)(to.whole.weight - to.cost.weight);
	if (rest_from < LEAST_WITNESS * (double)from.whole.weight)
		return 1;
	return fmin(fmax(rest_to / to.divisor / (rest_from / from.divisor), 1), MAX_DRIFT);
}

static double size_of(struct measurement from, struct measurement to)
{
	return ((double)from.cost.weight + (double)to.cost.weight) /
	       ((double)from.whole.weight + (double)to.whole.weight);
}

static struct measurement total_of(struct measurement row)
{
	row.cost = row.whole;
	row.is_total = true;
	return row;
}

/* Waits are measured, not sampled, and each row brings its own variance. */
static bool has_lengthened(struct measurement from, struct measurement to)
{
	/* What had no stack before may have found its row now. */
	double now_known =
		fmax((double)from.unsampled / from.divisor - (double)to.unsampled / to.divisor, 0);
	double excess = measurement_cost(to) - MAX_DRIFT * measurement_cost(from) -
			(from.is_total ? 0 : now_known);
	double variance = to.cost.squares / (to.divisor * to.divisor) +
			  from.cost.squares / (from.divisor * from.divisor);
	return excess > 0 &&
	       erfc(excess / sqrt(2 * variance)) < FALSE_ALARM_RATE * size_of(from, to);
}

static bool has_grown(struct measurement from, struct measurement to)
{
	double drift = drift_upwards(from, to);
	if (measurement_cost(to) <= drift * measurement_cost(from))
		return false;
	/* Time moves between the rows and [unsampled] with the luck of a run. */
	if (from.is_unsampled) {
		from = total_of(from), to = total_of(to);
		drift = MAX_DRIFT;
	}
	if (from.whole.is_elapsed)
		return has_lengthened(from, to);
	double now_sampled =
		from.is_total ? 0
			      : fmax((double)from.unsampled -
					     (double)to.unsampled / to.divisor * from.divisor,
				     0);
	double from_weight = row_weight(from, to), to_weight = row_weight(to, from);
	double from_samples = ((double)from.cost.weight + now_sampled) / from_weight;
	double to_samples = (double)to.cost.weight / to_weight;
	/* How many samples the same work would give on each side. */
	double from_yield = from.divisor / from_weight;
	double to_yield = drift * to.divisor / to_weight;
	return to_samples / to_yield > from_samples / from_yield &&
	       chance_of_split(from_samples, to_samples, to_yield / (from_yield + to_yield)) <
		       FALSE_ALARM_RATE * size_of(from, to);
}

enum verdict noise_verdict(struct measurement old, struct measurement new)
{
	if (!old.whole.weight || !new.whole.weight)
		return WITHIN_NOISE;
	if (has_grown(old, new))
		return SLOWER;
	return has_grown(new, old) ? FASTER : WITHIN_NOISE;
}
