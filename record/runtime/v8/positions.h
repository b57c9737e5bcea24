/* Decodes V8's tables from offsets in code to places in the source. */
#ifndef OPKIT_V8_POSITIONS_H
#define OPKIT_V8_POSITIONS_H

#include "format/base/array.h"
#include "format/base/cursor.h"
#include "record/runtime/v8/layout.h"

/* It holds from its offset up to the next one's. */
struct v8_position {
	uint64_t offset;
	uint64_t value;
};

struct v8_position_list {
	ARRAY_FIELDS(struct v8_position);
};

/* Of a source position: its index in the script, and which inlined call it is in. Either may be -1.
 */
int64_t v8_position_in_script(uint64_t source_position);
int32_t v8_position_inlining(uint64_t source_position);

/* The values are source positions. Nothing at or past `size` is kept. */
void v8_decode_positions(struct cursor table, uint64_t size, struct v8_position_list *ret);

/* For baseline code, the values are offsets in its bytecode. The prologue has no entry. */
void v8_decode_baseline(const struct v8_layout *layout, struct cursor table, struct cursor bytecode,
			struct v8_position_list *ret);

#endif
