/*
 * The bytecode and machine code that one process's samples were in, and their frames. The collector
 * moves and frees code, so each piece has a span of time in which it is known to have been there.
 */
#ifndef OPKIT_V8_CODES_H
#define OPKIT_V8_CODES_H

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/map.h"
#include "record/images/jit_image.h"
#include "record/runtime/v8/collections.h"
#include "record/runtime/v8/functions.h"
#include "record/runtime/v8/heap.h"
#include "record/runtime/v8/positions.h"

enum v8_tier {
	V8_NO_FUNCTION, /* such as a stub */
	V8_REGEXP,
	V8_INTERPRETED,
	V8_BASELINE,
	V8_OPTIMIZED,
};

/* What must stay the same, for it to be the same code. */
struct v8_code_header {
	uint64_t pointer;
	uint64_t start, size;
	uint64_t data; /* of optimized code: what deoptimizing needs; of baseline code: the bytecode
			*/
	uint64_t table;
	uint64_t shared; /* 0 unless it is optimized or interpreted */
	enum v8_tier tier;
};

struct v8_code {
	struct v8_code_header header;
	uint64_t seen_ns, checked_ns;
	uint64_t unmoved_ns; /* no collection has changed what is there since; at most `seen_ns` */
	uint64_t owner;      /* as in collections.h */
	int64_t collections; /* that had ended when it was checked */
	uint64_t calm_from_ns; /* likewise, as of the check */
	/* From the last frame that has led to its function, which was then alive. */
	uint64_t last_closure, alive_ns;
	uint32_t tid;        /* that ran it when it was checked */
	uint32_t frame_from; /* the offset from which its frame pointer is its own */
	bool is_replaced;
	struct v8_function *function; /* NULL unless it is optimized or interpreted */
	struct v8_position_list positions;
	struct buffer inlinings;
	struct opa_function stored;
	struct opa_frame **frames; /* for each position, and before them one for none */
};

/* Set the first two members and the heaps of the next two, and zero the rest. */
struct v8_codes {
	struct v8_heap *heap;
	struct jit_image *image;
	struct v8_functions functions;
	struct v8_collections collections;

	uint32_t tid; /* of the sample */
	ARRAY(struct v8_code *) all;
	struct map by_pointer, by_pc, barren_until_by_page;
	uint64_t holder_map; /* of the objects that hold machine code */
	struct arena arena;
	size_t size;
};

/* It frees all frames. */
void v8_codes_forget(struct v8_codes *codes);
void v8_codes_deinit(struct v8_codes *codes);
size_t v8_codes_size(const struct v8_codes *codes);

/* The machine code that is at the address now, or was there at some time after `time_ns`. */
struct v8_code *v8_codes_at(struct v8_codes *codes, uint64_t addr, uint64_t time_ns);
/* Likewise, but only if it has been added before. */
struct v8_code *v8_codes_known_bytecode(struct v8_codes *codes, uint64_t bytecode,
					uint64_t time_ns);
/* NULL unless `shared` is a function with that bytecode. */
struct v8_code *v8_codes_add_bytecode(struct v8_codes *codes, uint64_t bytecode, uint64_t shared);

/* Whether an address that led to this code had that meaning at `time_ns` already, or still. */
bool v8_codes_was_unmoved(const struct v8_codes *codes, const struct v8_code *code,
			  uint64_t time_ns);

/* For code that has a function. A negative offset gives a frame without a line. */
struct opa_frame *v8_codes_frame(struct v8_codes *codes, struct v8_code *code, int64_t offset);

#endif
