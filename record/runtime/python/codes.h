/* The code objects of one process that chains have described, and their frames. */
#ifndef OPKIT_PYTHON_CODES_H
#define OPKIT_PYTHON_CODES_H

#include "format/archive/types.h"
#include "format/base/cursor.h"
#include "format/base/map.h"
#include "record/bpf/kernel/python.h"
#include "record/images/jit_image.h"
#include "record/os/remote.h"

/* Set the first three members, and zero the rest. */
struct python_codes {
	const struct python_layout *layout;
	struct remote *memory; /* for texts that were not in memory at the sample */
	struct jit_image *image;

	ARRAY(struct python_code *) all;
	struct map by_key, by_contents;
	size_t size, kept_size; /* in bytes, roughly: now, and after the last trimming */
	bool has_missed;
	struct opa_function unknown_function;
	struct opa_frame unknown_frame;
};

void python_codes_deinit(struct python_codes *codes);

/* Takes the next frame, loop or end from a chain, and notes the code that comes before it. */
bool python_codes_take(struct python_codes *codes, struct cursor *chain, struct python_item *ret);

/* NULL for the interpreter's own code. `may_last` says that the same chain may come again later. */
struct opa_frame *python_codes_frame(struct python_codes *codes, const struct python_item *item,
				     bool may_last);

/* True if there were so many that some have been freed, with their frames. */
bool python_codes_trim(struct python_codes *codes);

#endif
