/* The events of one model of CPU, from libpfm4. Without that library there are none. */
#ifndef OPKIT_EVENTS_MODEL_H
#define OPKIT_EVENTS_MODEL_H

#include "format/archive/types.h"
#include "record/events/pmu.h"

struct model_mask {
	const char *name, *description;
	uint64_t number;
	bool is_default;
};

struct model_event {
	const char *pmu, *name, *description;
	uint64_t number;
	const struct model_mask *masks;
	size_t mask_count;
};

struct model_events {
	ARRAY_FIELDS(struct model_event);
};

extern const bool model_has_library;

/* Answers for libpfm4's PMU of that name from now on. Call it first. False if it is unknown. */
bool model_pretend(const char *pmu);

/* Adds the events of this machine's cores. */
void model_list(struct arena *arena, struct model_events *ret);

/*
 * For [PMU::]NAME[.MASK], adds a code for each PMU that has it, and none if the name is unknown.
 * Sets the description and the unit mask. `mask` is a number, a name or NULL.
 */
struct error *model_encode(const char *name, const char *mask, struct arena *arena,
			   struct opa_event *stored, struct event_codes *ret);

#endif
