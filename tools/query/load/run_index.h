/*
 * Finds out, before any sample is read, which recordings are copies of each other and which are
 * parts of one rotated series. A run is a series, or a recording that is in none.
 */
#ifndef OPKIT_LOAD_RUN_INDEX_H
#define OPKIT_LOAD_RUN_INDEX_H

#include "format/archive/reader.h"
#include "format/archive/segment_index.h"
#include "format/archive/types.h"
#include "format/base/map.h"
#include "tools/query/spec/selection.h"
#include "tools/query/spec/spans.h"

/* With what its recording says that bears on how it is read. */
struct input_segment {
	struct segment_place place;
	uint64_t start_unix_ns, series_offset_ns, default_split;
};

struct input {
	const char *path;
	uint64_t size; /* when first read: it may be growing */
	uint32_t number;
	bool is_listed; /* only a directory named it */
	ARRAY(struct input_segment) segments;
};

struct input_list {
	ARRAY_FIELDS(struct input);
};

/* One occurrence of a recording in an archive. */
struct copy {
	uint32_t input;
	uint64_t checksum, duration_ns;
	/* As in the recording and its outcome, but worked out where an older format lacks them. */
	uint64_t id, series, series_offset_ns, target, stop;
	uint32_t run, recording; /* numbers, from 0 */
	bool is_identical;       /* to one that is read earlier */
	bool is_repeat;          /* another copy is read earlier */
};

struct indexed_recording {
	uint32_t distinct_copies;
	uint64_t samples;        /* of the fullest copy that has been read */
	struct opa_span sampled; /* from its first sample to its last; only before format 1.3 */
};

/* The loader fills these in from the selected recordings. */
struct run {
	bool is_series, has_command_ended, has_clocked_part;
	struct id_list events; /* the builder's numbers */
	struct span_list lasted, covered;
};

void run_add_part(struct run *run, const struct opa_recording_summary *summary,
		  const struct selection *selection);
/* Whether its length was up to the clock, and not to its work. Join its spans first. */
bool run_is_clocked(const struct run *run);

/* It starts zeroed. */
struct run_index {
	ARRAY(struct copy) copies;
	struct interner places; /* in the archives, numbered as the copies */
	ARRAY(struct indexed_recording) recordings;
	ARRAY(struct run) runs;
	struct interner recording_ids, run_ids;
};

/* Sets the inputs' sizes and segments, and puts the parts of each series in order. Bad files are
 * passed over. */
void run_index_build(struct run_index *index, struct input_list *inputs);
void run_index_deinit(struct run_index *index);

/* Valid until the next call. One that the first look missed is a run of its own. */
const struct copy *run_index_find(struct run_index *index, const struct input *input,
				  const struct opa_recording_summary *summary);

#endif
