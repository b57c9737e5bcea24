#include "tools/opreport/noise.h"

#include <math.h>

/* The chance that sampling alone marks any row of a report. Rows share it by their size. */
#define FALSE_ALARM_RATE 0.02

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

enum verdict noise_judge(struct measurement old, struct measurement new)
{
	if (!old.whole.weight || !new.whole.weight || (!old.cost.weight && !new.cost.weight))
		return WITHIN_NOISE;
	double old_samples = (double)old.cost.weight / mean_weight(old);
	double new_samples = (double)new.cost.weight / mean_weight(new);
	/* How many samples the same cost would give on each side. */
	double old_yield = (double)old.runs / mean_weight(old);
	double new_yield = (double)new.runs / mean_weight(new);
	double size = (old_samples + new_samples) / (double)(old.whole.samples + new.whole.samples);
	if (chance_of_split(old_samples, new_samples, new_yield / (old_yield + new_yield)) >=
	    FALSE_ALARM_RATE * size)
		return WITHIN_NOISE;
	return measurement_cost(new) > measurement_cost(old) ? SLOWER : FASTER;
}
