/* From the name of an event to its codes. */
#ifndef OPKIT_EVENTS_RESOLVE_H
#define OPKIT_EVENTS_RESOLVE_H

#include "record/events/event.h"

/* Sets what follows from the name and the mask, which may be NULL. The event borrows the name. */
struct error *event_resolve(const char *pmu_directory, const char *name, const char *mask,
			    struct arena *arena, struct event *event);

#endif
