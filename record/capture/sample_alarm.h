/*
 * Wakes the drain at each sample, for a reader that must look at a thread at once. A ring's mark
 * for waking cannot be changed, but an event can be told to send a signal.
 */
#ifndef OPKIT_CAPTURE_SAMPLE_ALARM_H
#define OPKIT_CAPTURE_SAMPLE_ALARM_H

#include "record/capture/event_set.h"
#include "record/stream/source.h"

struct sample_alarm {
	const struct event_set_list *sets; /* NULL in one that is zeroed */
	int fd;
	bool is_on, was_on;
};

void sample_alarm_init(struct sample_alarm *alarm, const struct event_set_list *sets);
void sample_alarm_deinit(struct sample_alarm *alarm);

/* A supplement that adds nothing. */
struct source sample_alarm_source(struct sample_alarm *alarm);
/* Only for the drain's thread, which is then the one that gets the signal. */
void sample_alarm_set(void *context, bool is_on);

#endif
