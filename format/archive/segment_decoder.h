/* Rebuilds a segment's dictionaries and samples from its columns. */
#ifndef OPKIT_ARCHIVE_SEGMENT_DECODER_H
#define OPKIT_ARCHIVE_SEGMENT_DECODER_H

#include "format/archive/predictor.h"
#include "format/archive/segment.h"
#include "format/archive/types.h"
#include "format/base/cursor.h"
#include "format/base/expansion.h"
#include "format/base/memory.h"

enum {
	SHORT_LIST_NEAR = 4
};

/* Each step of a stack goes through two of these, so the usual entries must not be far away. */
struct short_list {
	uint32_t count;
	uint32_t near[SHORT_LIST_NEAR];
	uint32_t *far; /* the rest, in the arena */
};

struct decoded_function {
	struct opa_function *function;
	bool merges_leaves;                   /* of its leaves, only the first is listed */
	struct short_list call_sites, leaves; /* frame numbers */
};

struct segment_decoder {
	struct opa_segment tables;
	ARRAY(struct decoded_function) functions;
	ARRAY(struct short_list) callees; /* function numbers, for each frame */
	ARRAY(struct opa_source *) sources;
	size_t site_count, callee_count, scope_count;
	uint64_t last_run_addr;
	struct opa_naming last_naming;
	struct predictor predictor;
	struct expansion *expansion;
	struct opa_leaf_merging leaf_merging;
	struct arena arena;
};

void segment_decoder_init(struct segment_decoder *decoder, const struct opa_recording *recording,
			  uint64_t serial, struct expansion *expansion);
void segment_decoder_deinit(struct segment_decoder *decoder);

/* Each is false if the input is malformed, after which the segment cannot be read further. */
bool segment_decoder_add_image(struct segment_decoder *decoder, struct cursor record);
bool segment_decoder_add_task(struct segment_decoder *decoder, struct cursor record);
/* The arc's frames go into the arena, and are in none of the tables. */
bool segment_decoder_read_arc(const struct segment_decoder *decoder, struct cursor record,
			      struct arena *arena, struct opa_arc *ret);
bool segment_decoder_next(struct segment_decoder *decoder, struct cursor *columns,
			  struct opa_read_sample *ret);
/* For totals, in place of samples: all the functions that the columns define. */
bool segment_decoder_add_functions(struct segment_decoder *decoder, struct cursor *columns);
/* A new frame's number, or 0 if there is no such function or offset. */
uint32_t segment_decoder_add_leaf(struct segment_decoder *decoder, uint32_t function,
				  uint64_t offset);
bool segment_decoder_next_naming(struct segment_decoder *decoder, struct cursor *columns,
				 struct opa_naming *ret);

#endif
