/* The PMUs that the kernel describes in sysfs. All results live in the arena. */
#ifndef OPKIT_EVENTS_PMU_H
#define OPKIT_EVENTS_PMU_H

#include "record/events/event.h"

#define PMU_DIRECTORY "/sys/bus/event_source/devices"

struct event_codes {
	ARRAY_FIELDS(struct event_code);
};

static inline void event_codes_deinit(struct event_codes *codes)
{
	array_deinit(codes);
}

/* The type and the CPUs of one PMU. False if there is none of that name. */
bool pmu_find(const char *directory, const char *pmu, struct arena *arena, struct event_code *ret);

/* Likewise for each type of core. It adds nothing unless there are several. */
void pmu_list_hybrid_cores(const char *directory, struct arena *arena, struct event_codes *ret);

/* Sets the configuration from terms such as "event=0x3c,inv", or from the name of an event. */
struct error *pmu_encode(const char *directory, const char *pmu, const char *terms,
			 struct event_code *code);

/* Sets the scale and the unit that the PMU gives for the event that the terms name. */
struct error *pmu_describe_unit(const char *directory, const char *pmu, const char *terms,
				struct arena *arena, struct event *event);

/* Adds "PMU/NAME/" for each named event. */
void pmu_list_events(const char *directory, struct arena *arena, struct string_list *ret);

#endif
