/* Turns samples into columns, defining images, tasks, functions and stacks as they first appear. */
#ifndef OPKIT_ARCHIVE_SEGMENT_ENCODER_H
#define OPKIT_ARCHIVE_SEGMENT_ENCODER_H

#include "format/archive/predictor.h"
#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/children.h"
#include "format/base/map.h"

struct encoded_function {
	uint32_t call_sites, leaves;
	bool has_code;
};

/* Places count from 1 in the function's lists; 0 means that the frame is not in that list. */
struct encoded_frame {
	uint32_t call_site_place, leaf_place;
	uint32_t callees, first_callee;
};

struct segment_encoder {
	const struct opa_recording *recording;
	struct buffer *columns;
	uint64_t stamp;
	uint32_t images, tasks, sources, nodes;
	size_t scopes;
	uint64_t last_run_addr;
	struct opa_naming last_naming;
	ARRAY(struct encoded_function) functions;
	ARRAY(struct encoded_frame) frames; /* the first stands for the roots */
	struct children node_by_frame;
	struct map callee_place_by_frame_and_function; /* of all but a frame's first */
	struct predictor predictor;
};

/* `stamp` must differ from zero and from that of any other segment that sees the same objects. */
void segment_encoder_init(struct segment_encoder *encoder, const struct opa_recording *recording,
			  struct buffer *columns, uint64_t stamp);
void segment_encoder_deinit(struct segment_encoder *encoder);

void segment_encoder_add(struct segment_encoder *encoder, const struct opa_sample *sample,
			 enum opa_unwind_status unwind_status, struct opa_frame *const *stack,
			 size_t depth);

void segment_encoder_add_arc(struct segment_encoder *encoder, const struct opa_arc *arc);

/* A segment holds either samples or these. */
void segment_encoder_add_naming(struct segment_encoder *encoder, const struct opa_naming *naming);

/* A measure of the memory that the dictionaries take. */
size_t segment_encoder_entries(const struct segment_encoder *encoder);

#endif
