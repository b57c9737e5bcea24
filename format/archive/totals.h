/* A segment's samples, added up by program, event, root and leaf: all that a flat report needs. */
#ifndef OPKIT_ARCHIVE_TOTALS_H
#define OPKIT_ARCHIVE_TOTALS_H

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/cursor.h"
#include "format/base/map.h"

/* Its numbers are the segment's. */
struct total {
	uint32_t task; /* the first of its program */
	uint32_t event;
	uint32_t leaf; /* a function where it is stored; a frame once it is decoded */
	uint8_t root;
	bool is_uneven; /* its samples differ in weight */
	uint64_t place; /* where it is stored: 0 for all of the function, else 1 + the offset in it
			 */
	uint64_t samples, weight;
};

/* It starts zeroed. */
struct totals {
	ARRAY(struct total) list;
	struct map group_by_key, row_by_key;
};

void totals_deinit(struct totals *totals);

/* Whether such a sample means the same without its time and its process. */
bool totals_suit(const struct opa_recording *recording, const struct opa_sample *sample,
		 const struct opa_frame *leaf);
/* `key` tells leaves apart. The caller fills in the result's leaf and place. */
struct total *totals_add(struct totals *totals, const struct opa_sample *sample, unsigned root,
			 uint32_t key);

/* To and from the columns of an INDEX chunk. The second is false if they are malformed. */
void totals_put(const struct totals *totals, struct buffer *columns);
bool totals_parse(struct cursor *columns, struct totals *ret);

#endif
