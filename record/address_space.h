/* Which image is at which address of one process. It holds its images. It starts zeroed. */
#ifndef OPKIT_RECORD_ADDRESS_SPACE_H
#define OPKIT_RECORD_ADDRESS_SPACE_H

#include "record/image_store.h"

struct mapping {
	uint64_t start, end;
	uint64_t image_offset; /* of `start` */
	struct image *image;
};

static inline bool mapping_holds(const struct mapping *mapping, uint64_t addr)
{
	return mapping && mapping->start <= addr && addr < mapping->end;
}

struct address_space {
	ARRAY(struct mapping) mappings; /* sorted, and never overlapping */
};

/* Takes over the caller's hold. The kernel reports no unmapping: a mapping replaces what it covers.
 */
void address_space_map(struct address_space *space, struct mapping mapping);
void address_space_copy(struct address_space *empty, const struct address_space *from);
/* Leaves it empty and usable. */
void address_space_deinit(struct address_space *space);

/* NULL if nothing is mapped there. Valid until the space changes. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t addr);

#endif
