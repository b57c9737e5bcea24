#include "record/capture/period.h"

#include <stdbool.h>
#include <sys/param.h>

#include "format/base/memory.h"

#define NS_PER_SECOND 1e9
#define MAX_STRETCH 0.05
/* A share of a loop should be this close after that long, or after that many samples. */
#define WANTED_ERROR 0.015
#define RUN_SECONDS 2.0
#define LEAST_SAMPLES 200.0

enum {
	CANDIDATES = 997, /* a prime, so that they are not round themselves */
	/* More points than this around a loop show its parts well enough, even if they stay put. */
	ENOUGH_POINTS = 70,
	FINE_STEP_US = 100,
	COARSE_STEP_US = 500,
	LONG_PERIOD_US = 1500,
	LONGEST_LOOP_US = 20000,
};

/* The periods that programs choose most, in microseconds; the fractions are frame rates. */
static const double common_loops_us[] = {
	1000, 10000, 2000, 5000, 20000, 500,  4000,  100,  200,      250,       2500,
	8000, 16000, 400,  125,  1250,  3000, 15000, 1500, 1e6 / 60, 1e6 / 120, 1e6 / 144,
	300,  150,   750,  800,  600,   6000, 12000, 7000, 12500,    7500,      9000,
};

/*
 * Each sample lies `turn` of a loop further than the last. If q turns are nearly a whole number of
 * loops, samples form q clusters, which miss up to 1/q of the loop unless they drift over it many
 * times. The q to look at are the denominators of the turn's continued fraction.
 */
static double share_error(double turn, double samples)
{
	double error = 0;
	double points = 1, earlier_points = 0, drift = turn - (double)(int64_t)turn,
	       earlier_drift = 1;
	while (points < ENOUGH_POINTS) {
		double missed = 1 / (points * MAX(1, 4 * samples * drift));
		error = MAX(error, missed);
		if (drift * ENOUGH_POINTS < earlier_drift)
			break;
		double steps = (double)(int64_t)(earlier_drift / drift);
		double next_points = steps * points + earlier_points;
		double next_drift = earlier_drift - steps * drift;
		earlier_points = points, earlier_drift = drift;
		points = next_points, drift = next_drift;
	}
	return error;
}

/* Gives up at `limit`. Less common loops count less, as no low rate suits them all. */
static double worst_error(double period_us, double samples, double limit)
{
	double worst = 0;
	for (size_t i = 0; i < COUNT_OF(common_loops_us) && worst < limit; i++) {
		double error = share_error(period_us / common_loops_us[i], samples);
		worst = MAX(worst, error);
	}
	for (int us = FINE_STEP_US; us <= LONGEST_LOOP_US && worst < limit; us += FINE_STEP_US) {
		/* A long period is always near some multiple of the fine step. */
		bool is_minor = period_us > LONG_PERIOD_US && us % COARSE_STEP_US;
		double error = share_error(period_us / us, samples) / (is_minor ? 24 : 2);
		worst = MAX(worst, error);
	}
	return worst;
}

uint64_t period_for_frequency(uint64_t frequency_hz)
{
	double nominal_ns = NS_PER_SECOND / (double)frequency_hz;
	double samples = MAX(RUN_SECONDS * (double)frequency_hz, LEAST_SAMPLES);
	uint64_t best_ns = 0;
	double least_error = 2;
	for (int i = 1; i <= CANDIDATES && least_error > WANTED_ERROR; i++) {
		uint64_t period_ns = (uint64_t)(nominal_ns * (1 + MAX_STRETCH * i / CANDIDATES));
		period_ns = roundup(period_ns, (uint64_t)PERIOD_STEP_NS);
		double error = worst_error((double)period_ns / 1000, samples, least_error);
		if (error < least_error) {
			least_error = error;
			best_ns = period_ns;
		}
	}
	return best_ns;
}
