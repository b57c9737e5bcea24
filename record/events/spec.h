/* Event specifications, for a machine that may be invented. */
#ifndef OPKIT_EVENTS_SPEC_H
#define OPKIT_EVENTS_SPEC_H

#include "record/events/event.h"

/* events_parse(), with the PMUs of a directory laid out like PMU_DIRECTORY. */
struct error *events_parse_for(const char *pmu_directory, const char *text, enum event_use use,
			       struct arena *arena, struct event_list *list);

#endif
