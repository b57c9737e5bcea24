/* The events that the kernel offers on every CPU, under perf's names and OProfile's. */
#ifndef OPKIT_EVENTS_GENERIC_H
#define OPKIT_EVENTS_GENERIC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct generic_event {
	const char *name;
	const char *other_name; /* may be NULL */
	uint32_t type;
	uint64_t config;
	const char *description;
};

/* One meaning of one of OProfile's names. Its first row is the meaning without a mask. */
struct oprofile_name {
	const char *name;
	const char *generic_name;
	uint64_t mask;
	const char *mask_name; /* may be NULL */
	/* The generic event is only the nearest: it may omit stores, or watch another cache. */
	bool is_approximate;
};

/* Both end with a zeroed entry. */
extern const struct generic_event generic_events[];
extern const struct oprofile_name oprofile_names[];

/* Names match in any case. NULL if there is none; `mask` may be NULL. */
const struct generic_event *generic_event_find(const char *name);
const struct oprofile_name *oprofile_name_find(const char *name, const char *mask);
const struct generic_event *generic_event_with_code(uint32_t type, uint64_t config);

/* What its weights count. */
const char *generic_event_unit(const struct generic_event *event);

#endif
