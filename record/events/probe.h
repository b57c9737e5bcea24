/* Asks the kernel what it lets this user count. */
#ifndef OPKIT_EVENTS_PROBE_H
#define OPKIT_EVENTS_PROBE_H

#include "record/events/event.h"

/* 0, or the errno with which the kernel refuses to let us watch ourselves at all. */
int probe_own_process(bool with_kernel);

/* 0, or the errno of opening it. Kernel mode is left out if it is forbidden and not insisted on. */
int probe_event(const struct event *event, enum event_use use);

/* Why counting was refused, for an errno of perf_event_open. */
ERROR_CONSTRUCTOR struct error *probe_explain(const struct event *event, int errnum,
					      size_t descriptor_count);

/* True if the counter opens and runs, but gives no sample: a virtual machine's may do that. */
bool probe_never_interrupts(const struct event *event);

#endif
