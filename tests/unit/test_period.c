/* Samples an invented loop at the chosen period, and compares the share with the truth. */
#include "record/capture/period.h"
#include "tests/unit/support.h"

/* In percentage points, for a loop whose first 30% is one function, at the worst of some phases. */
static uint64_t worst_error(uint64_t period_ns, uint64_t loop_ns, uint64_t samples)
{
	uint64_t worst = 0;
	for (uint64_t phase_ns = 0; phase_ns < loop_ns; phase_ns += loop_ns / 13) {
		uint64_t hits = 0;
		for (uint64_t i = 0; i < samples; i++)
			hits += (phase_ns + i * period_ns) % loop_ns < loop_ns * 3 / 10;
		uint64_t tenths = 1000 * hits / samples;
		uint64_t error = (tenths > 300 ? tenths - 300 : 300 - tenths) + 9;
		worst = error / 10 > worst ? error / 10 : worst;
	}
	return worst;
}

static void two_seconds_give_a_loops_shares_within_three_points(void **state)
{
	(void)state;
	static const uint64_t frequencies[] = {997, 999, 1000, 2000, 4000, 10000};
	for (size_t i = 0; i < COUNT_OF(frequencies); i++) {
		uint64_t period_ns = period_for_frequency(frequencies[i]);
		for (uint64_t loop_us = 100; loop_us <= 20000; loop_us += 100)
			assert_in_range(worst_error(period_ns, 1000 * loop_us, 2 * frequencies[i]),
					0, 3);
	}
	assert_in_range(worst_error(1000000, 1000000, 2000), 70, 71);
}

static void low_rates_do_as_well_with_a_thousand_samples(void **state)
{
	(void)state;
	static const uint64_t frequencies[] = {10, 49, 50, 99, 100, 200, 250, 500};
	static const uint64_t loops_us[] = {100,  200,  250,  500,   1000,  2000,
					    2500, 4000, 5000, 10000, 16667, 20000};
	for (size_t i = 0; i < COUNT_OF(frequencies); i++)
		for (size_t j = 0; j < COUNT_OF(loops_us); j++)
			assert_in_range(worst_error(period_for_frequency(frequencies[i]),
						    1000 * loops_us[j], 1000),
					0, 3);
}

static void the_period_stays_near_the_frequency(void **state)
{
	(void)state;
	for (uint64_t hz = 1; hz <= 100000; hz = hz * 3 / 2 + 1) {
		uint64_t period_ns = period_for_frequency(hz);
		assert_in_range(period_ns * hz, 1000000000, 1051000000);
		assert_int_equal(period_ns % PERIOD_STEP_NS, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(two_seconds_give_a_loops_shares_within_three_points),
		cmocka_unit_test(low_rates_do_as_well_with_a_thousand_samples),
		cmocka_unit_test(the_period_stays_near_the_frequency),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
