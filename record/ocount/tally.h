/* Adds up counters, and estimates what they missed while other events had the hardware. */
#ifndef OPKIT_OCOUNT_TALLY_H
#define OPKIT_OCOUNT_TALLY_H

#include <stdbool.h>
#include <stdint.h>

/* As the kernel gives it. */
struct reading {
	uint64_t count;
	uint64_t enabled_ns;
	uint64_t running_ns;
};

/* Joins what the PMUs of a hybrid CPU saw of one task. Each is enabled for the whole time. */
void reading_join(struct reading *whole, struct reading part);

/* One event over any number of tasks or CPUs. It starts zeroed. */
struct tally {
	struct reading sum;
	long double missed; /* by the counters that ran for part of their time */
	uint64_t unseen_ns; /* of those that never ran */
};

void tally_add(struct tally *tally, struct reading reading);

/* False if the event never got a counter, so that nothing is known of its count. */
bool tally_is_known(const struct tally *tally);
double tally_percent_counted(const struct tally *tally);
uint64_t tally_estimate(const struct tally *tally);

#endif
