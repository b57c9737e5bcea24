#include "tools/opreport/noise.h"

#include <math.h>

/* The chance that sampling alone marks any row of a report. Rows share it by their size. */
#define FALSE_ALARM_RATE 0.05

/* A machine's speed differs from run to run by up to about this, for all functions alike. */
#define MAX_DRIFT 1.05
/* The other rows show that drift only if they are at least this part of the profile. */
#define LEAST_WITNESS 0.2

double measurement_cost(struct measurement measurement)
{
	return (double)measurement.cost.weight / (double)measurement.runs;
}

static double mean_weight(struct measurement measurement)
{
	return (double)measurement.whole.weight / (double)measurement.whole.samples;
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
	return fmin(fmax(rest_to / (double)to.runs / (rest_from / (double)from.runs), 1),
		    MAX_DRIFT);
}

static bool has_grown(struct measurement from, struct measurement to)
{
	double drift = drift_upwards(from, to);
	if (measurement_cost(to) <= drift * measurement_cost(from))
		return false;
	double from_samples = (double)from.cost.weight / mean_weight(from);
	double to_samples = (double)to.cost.weight / mean_weight(to);
	/* How many samples the same work would give on each side. */
	double from_yield = (double)from.runs / mean_weight(from);
	double to_yield = drift * (double)to.runs / mean_weight(to);
	double size = (from_samples + to_samples) / (double)(from.whole.samples + to.whole.samples);
	return chance_of_split(from_samples, to_samples, to_yield / (from_yield + to_yield)) <
	       FALSE_ALARM_RATE * size;
}

enum verdict noise_judge(struct measurement old, struct measurement new)
{
	if (!old.whole.weight || !new.whole.weight)
		return WITHIN_NOISE;
	if (has_grown(old, new))
		return SLOWER;
	return has_grown(new, old) ? FASTER : WITHIN_NOISE;
}
