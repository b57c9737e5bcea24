/* Tells a real change in cost from the luck of sampling. The method is in docs/reports.md. */
#ifndef OPKIT_OPREPORT_NOISE_H
#define OPKIT_OPREPORT_NOISE_H

#include "tools/query/profile.h"

/* One row of one profile. */
struct measurement {
	struct cost cost, whole;
	uint64_t runs;
	bool is_total;
};

enum verdict {
	WITHIN_NOISE,
	SLOWER,
	FASTER
};

/* The weight of one run. */
double measurement_cost(struct measurement measurement);

enum verdict noise_judge(struct measurement old, struct measurement new);

#endif
