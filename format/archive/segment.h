/* A segment as it has been decoded so far, and a sample in it. */
#ifndef OPKIT_ARCHIVE_SEGMENT_H
#define OPKIT_ARCHIVE_SEGMENT_H

#include "format/archive/types.h"
#include "format/base/array.h"

/* A run of callers from the outermost one. The first OPA_UNWIND_COUNT nodes are empty roots. */
struct opa_node {
	uint32_t parent; /* always a lower number */
	uint32_t frame;
	uint16_t depth;
	uint8_t unwind_status;
};

/* The tables grow as samples are read. An object's slot.number is its number in the segment. */
struct opa_segment {
	uint64_t serial; /* counts from 1 in the file */
	const struct opa_recording *recording;
	ARRAY(struct opa_image *) images;
	ARRAY(struct opa_task *) tasks;
	ARRAY(struct opa_frame *) frames; /* from 1 */
	ARRAY(struct opa_node) nodes;
};

/*
 * For a reader that needs no addresses. Where the answer is true, all leaves in the function come
 * as the first of them. Functions are far fewer than addresses, so their tables fit the cache.
 */
struct opa_leaf_merging {
	bool (*suits)(void *context, const struct opa_segment *segment,
		      const struct opa_function *function);
	void *context;
};

/* What it points to lives until a sample of another segment is read. */
struct opa_read_sample {
	struct opa_sample sample;
	const struct opa_segment *segment;
	uint32_t callers; /* a node */
	uint32_t leaf;    /* a frame */
	/* A total stands for several samples, with the sum of their weights and no callers. */
	uint32_t count;
	bool is_uneven;
};

static inline bool opa_frame_may_be_renamed(const struct opa_frame *frame)
{
	return frame->function->image->kind == OPA_IMAGE_ANONYMOUS;
}

static inline bool opa_frame_may_be_merged(const struct opa_frame *frame)
{
	return frame->function->size && frame->function->image->kind != OPA_IMAGE_JIT &&
	       !opa_frame_may_be_renamed(frame);
}

#endif
