/* Tells a real change in cost from the luck of sampling. The method is in docs/reports.md. */
#ifndef OPKIT_ANALYSIS_NOISE_H
#define OPKIT_ANALYSIS_NOISE_H

#include "tools/query/model/profile.h"

/* One row of one profile. */
struct measurement {
	struct cost cost, whole;
	double divisor;     /* runs or seconds */
	uint64_t unsampled; /* weight that may belong to any row */
	bool has_varying_weights, has_adaptive_period;
	bool is_total, is_unsampled;
};

enum verdict {
	WITHIN_NOISE,
	SLOWER,
	FASTER
};

/* The weight of one run, or of one second. */
double measurement_cost(struct measurement measurement);

enum verdict noise_verdict(struct measurement old, struct measurement new);

#endif
