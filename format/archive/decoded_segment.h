/* A whole segment, decoded apart from its reader. Any thread may make one. */
#ifndef OPKIT_ARCHIVE_DECODED_SEGMENT_H
#define OPKIT_ARCHIVE_DECODED_SEGMENT_H

#include "format/archive/segment.h"
#include "format/archive/segment_decoder.h"
#include "format/archive/segment_index.h"
#include "format/archive/types.h"
#include "format/base/expansion.h"

enum segment_use {
	SEGMENT_WHOLE,
	SEGMENT_TOTALLED, /* where totals_suit() allows */
	SEGMENT_SKIPPED,  /* none of its samples is wanted; it must have an index */
};

struct segment_job {
	const char *path;
	size_t file; /* its turn among the files that are read */
	struct segment_place place;
	enum segment_use use;
	bool merges_leaves; /* of named functions; see opa_leaf_merging */
};

/* As struct opa_read_sample, but small. */
struct decoded_sample {
	uint64_t time_ns, weight;
	uint32_t task, callers, leaf, count;
	int32_t cpu;
	uint16_t event;
	bool is_uneven;
};

struct decoded_segment {
	struct segment_place place;
	struct opa_recording recording;
	struct segment_decoder decoder;
	struct expansion expansion;
	ARRAY(struct decoded_sample) samples;
	struct id_list
		chunk_ends; /* for each SAMPLES chunk, the samples so far; empty for totals */
	uint64_t sample_count, last_ns;
	bool has_stored_totals;
	struct id_list whole_functions; /* the frames of those totals that have no address */

	size_t chunks_passed, next, end;
	struct opa_leaf_merging leaf_merging;
	struct id_list merged_leaves; /* by function */
};

/* NULL if anything is amiss: the reader then goes through it itself, and says what. */
struct decoded_segment *decoded_segment_create(const struct segment_job *job);
void decoded_segment_destroy(struct decoded_segment *segment);

/* Makes it a reader's. False if it cannot serve that one. */
bool decoded_segment_adopt(struct decoded_segment *segment, const struct opa_recording *recording,
			   uint64_t serial, struct opa_leaf_merging leaf_merging);
/* After the reader has passed a SAMPLES chunk. Returns how many samples that leaves out. */
uint64_t decoded_segment_pass_chunk(struct decoded_segment *segment, uint64_t end_offset);
/* False when those of the chunks so far are used up. */
bool decoded_segment_next(struct decoded_segment *segment, struct opa_read_sample *ret);

#endif
