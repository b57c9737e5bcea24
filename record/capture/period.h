/* Chooses a sampling period that does not fall into step with a program's own loop. */
#ifndef OPKIT_CAPTURE_PERIOD_H
#define OPKIT_CAPTURE_PERIOD_H

#include <stdint.h>

/* It is a multiple of this, so that it can be divided for fast sampling. */
enum {
	PERIOD_STEP_NS = 8
};

/* Up to 5% longer than a second divided by the frequency, and always the same for it. */
uint64_t period_for_frequency(uint64_t frequency_hz);

#endif
