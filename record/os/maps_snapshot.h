/* The executable lines of a process's /proc/PID/maps, as they were at one time. */
#ifndef OPKIT_OS_MAPS_SNAPSHOT_H
#define OPKIT_OS_MAPS_SNAPSHOT_H

#include "format/base/memory.h"
#include "record/stream/perf_record.h"

struct maps_entry {
	struct perf_mapping mapping; /* first, for the search by address */
	/* Other parts of its file adjoin it, as a loader leaves them. */
	bool has_neighbour;
};

/* It starts zeroed. */
struct maps_snapshot {
	uint64_t time_ns; /* just before the reading */
	ARRAY(struct maps_entry) entries;
	struct arena arena;
};

/* Replaces the contents. The text is changed. */
void maps_snapshot_parse(struct maps_snapshot *snapshot, char *text, uint64_t time_ns);
void maps_snapshot_deinit(struct maps_snapshot *snapshot);

/* NULL in a gap. Narrows the range to the entry or the gap that holds the address. */
const struct maps_entry *maps_snapshot_find(const struct maps_snapshot *snapshot, uint64_t addr,
					    uint64_t *start, uint64_t *end);

#endif
