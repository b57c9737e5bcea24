/* One perf event on one CPU, with the buffer that the kernel writes its records to. */
#ifndef OPKIT_RECORD_RING_H
#define OPKIT_RECORD_RING_H

#include <sys/types.h>

#include "record/perf_record.h"
#include "record/sorter.h"

/* PERF_FORMAT_LOST, which the headers have only from Linux 6.0. */
enum {
	RING_FORMAT_LOST = 1 << 4
};

struct ring {
	const struct perf_event_attr *attr;
	int fd;
	struct perf_event_mmap_page *control;
	size_t size; /* of the data: a power of two */
	uint64_t reported_lost;
};

/* Both are false, with errno set, on failure. Call ring_deinit() whatever ring_init() returns. */
bool ring_init(struct ring *ring, const struct perf_event_attr *attr, pid_t pid, int cpu);
bool ring_map(struct ring *ring, size_t size);
void ring_deinit(struct ring *ring);

/* Moves the ring's records, as perf_record_copy() blocks, into the sorter. */
void ring_drain(struct ring *ring, struct sorter *sorter);

/* Stops the event and drains it, adding a record for any loss that the kernel has not reported. */
void ring_finish(struct ring *ring, struct sorter *sorter);

#endif
