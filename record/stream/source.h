/* Where live records come from. The drain reads a list of these, and knows nothing else of them. */
#ifndef OPKIT_STREAM_SOURCE_H
#define OPKIT_STREAM_SOURCE_H

#include "format/base/sorter.h"
#include "record/stream/perf_record.h"

enum source_kind {
	SOURCE_SIDEBAND, /* mappings, names, forks and exits */
	SOURCE_SAMPLES,
	/* It adds to the samples of others. It is read after them, by one thread. */
	SOURCE_SUPPLEMENT,
};

struct source_ops {
	/* Moves what is ready into the sorter, as perf_record_copy() blocks. */
	void (*read)(void *state, struct sorter *sorter);
	/* Optional. All sources are stopped before any is finished. */
	void (*stop)(void *state);
	/* The last read, which also adds any loss that has not been reported. */
	void (*finish)(void *state, struct sorter *sorter);
	/* For a supplement. Gets each record in time order, and may free it to return another. */
	struct perf_record *(*complete)(void *state, struct perf_record *record);
};

struct source {
	enum source_kind kind;
	const struct source_ops *ops;
	void *state;  /* borrowed */
	int fd;       /* readable when the source should be read */
	unsigned cpu; /* one thread reads all sources of a CPU */
};

struct source_list {
	ARRAY_FIELDS(struct source);
};

#endif
