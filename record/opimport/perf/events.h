/* Describes perf's events as operf would, so that their samples add up with its own. */
#ifndef OPKIT_PERF_EVENTS_H
#define OPKIT_PERF_EVENTS_H

#include "format/base/error.h"
#include "record/opimport/perf/header.h"

/*
 * Fills in the recording's events, and numbers the header's. If there are too many for an archive,
 * `is_surveyed` allows leaving out those that have no samples.
 */
struct error *perf_events_store(struct perf_header *header, bool is_surveyed, const char *path);

/* Of a sample that does not say. */
uint64_t perf_event_weight(const struct perf_event_attr *attr);

#endif
