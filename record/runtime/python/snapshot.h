/* Reads a live thread's frames from a given top, and makes sure that they are of one moment. */
#ifndef OPKIT_PYTHON_SNAPSHOT_H
#define OPKIT_PYTHON_SNAPSHOT_H

#include "format/base/array.h"
#include "record/runtime/python/remote_code.h"

struct python_top {
	uint64_t frame, c_frame;
};

/* From the innermost outwards. */
struct python_snapshot {
	ARRAY_FIELDS(struct python_raw_frame);
};

enum python_extent {
	PYTHON_WHOLE,
	PYTHON_CUT,   /* what there is of it is true */
	PYTHON_MIXED, /* only if it runs */
};

/* Replaces the contents. */
enum python_extent python_take_snapshot(const struct python_reader *reader, struct python_top top,
					bool is_running, struct python_snapshot *ret);

#endif
