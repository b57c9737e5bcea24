/* Turns what perf stored into the records that the pipeline takes, and puts them in time order. */
#ifndef OPKIT_PERF_READER_H
#define OPKIT_PERF_READER_H

#include "format/base/map.h"
#include "format/base/sorter.h"
#include "record/opimport/perf/header.h"
#include "record/opimport/perf/stream.h"
#include "record/stream/perf_record.h"

/* The process of the mappings of the kernel and its modules. */
#define PERF_KERNEL_PID UINT32_MAX

/* The reader gives the header's indexes as events. */
struct perf_reader {
	struct perf_header *header;
	struct perf_stream stream;
	bool is_surveyed, has_ended;

	struct sorter waiting;
	size_t waiting_size;
	bool is_releasing;
	uint64_t horizon_ns, next_horizon_ns;
	size_t least_kept_size;
	uint64_t first_ns; /* the earliest time so far; 0 if there is none */

	struct interner counters, paths;
	ARRAY(uint64_t) last_counts;      /* for each counter */
	ARRAY(struct path_use) path_uses; /* for each path */
	uint64_t lost_in_rings;
	uint64_t unusable_records, guest_samples;
};

/* The header and the descriptor are borrowed. */
struct error *perf_reader_init(struct perf_reader *reader, struct perf_header *header, int fd,
			       const char *path);
void perf_reader_deinit(struct perf_reader *reader);

/* NULL at the end. The caller frees it. */
struct perf_record *perf_reader_next(struct perf_reader *reader);

#endif
