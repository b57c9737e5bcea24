/* The values of since: and until:, and times of the clock as reports print them. */
#ifndef OPKIT_SPEC_WHEN_H
#define OPKIT_SPEC_WHEN_H

#include <stdbool.h>

#include "format/archive/types.h"
#include "format/base/error.h"

struct when {
	enum {
		WHEN_NONE,
		WHEN_INSTANT,
		WHEN_TIME_OF_DAY
	} kind;
	uint64_t ns;       /* since 1970, or since midnight */
	uint64_t grain_ns; /* "14:05" is on a day that has any of that minute */
	bool has_zone;
	int zone_seconds; /* east of UTC */
};

struct clock_range {
	struct when since, until;
	uint64_t last_ns;         /* unless 0, only so much before the end of the recorded time */
	struct opa_span resolved; /* in nanoseconds since 1970 */
};

/* `tag` is for messages. */
struct error *when_parse(const char *tag, const char *text, struct when *ret);
bool when_is_time_of_day(const char *text);

/* `recorded` is in order, and no two of its spans touch. Fails if the range ends before it starts.
 */
struct error *clock_range_resolve(struct clock_range *range, const struct opa_span *recorded,
				  size_t count);

struct clock_text {
	char text[96];
};

/* In local time, as since: takes it; "A to B ZONE". An end may be open: 0 or UINT64_MAX. */
struct clock_text clock_text_of(struct opa_span span);

#endif
