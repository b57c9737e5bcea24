/* Where live records come from. The drain reads a list of these, and knows nothing else of them. */
#ifndef OPKIT_STREAM_SOURCE_H
#define OPKIT_STREAM_SOURCE_H

#include "format/base/sorter.h"
#include "record/stream/perf_record.h"

enum source_kind {
	SOURCE_SIDEBAND, /* mappings, names, forks and exits */
	SOURCE_SAMPLES,
	SOURCE_SWITCHES,
	/* It sees the records of others, and may add to them. It is read last, by one thread. */
	SOURCE_SUPPLEMENT,
};

struct source_ops {
	/* Moves what is ready into the sorter, as perf_record_copy() blocks. A supplement may lack
	 * it. */
	void (*read)(void *state, struct sorter *sorter);
	/* The last read, which also adds any loss that has not been reported. Optional. */
	void (*finish)(void *state, struct sorter *sorter);
	/* A supplement's, optional. Gets each record in time order, and may free it for another. */
	struct perf_record *(*complete)(void *state, struct perf_record *record);
	/*
	 * For a supplement that acts on what it has seen; optional. It follows each round of
	 * records, and returns the time by which it wants the next.
	 */
	uint64_t (*poll)(void *state, struct sorter *sorter);
};

struct source {
	enum source_kind kind;
	const struct source_ops *ops;
	void *state;  /* borrowed */
	int fd;       /* readable when the source should be read; may be -1 */
	unsigned cpu; /* one thread reads all sources of a CPU */
};

struct source_list {
	ARRAY_FIELDS(struct source);
};

#endif
