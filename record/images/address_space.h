/* Which image is at which address of one process. It holds its images. It starts zeroed. */
#ifndef OPKIT_IMAGES_ADDRESS_SPACE_H
#define OPKIT_IMAGES_ADDRESS_SPACE_H

#include "record/images/image.h"
#include "record/os/maps_snapshot.h"

/* As /proc lists it: the kernel merges and splits areas. */
struct mapped_area {
	uint64_t start, size;
	uint32_t path_hash;
};

struct mapping {
	uint64_t start, end;
	uint64_t image_offset; /* of `start` */
	struct image *image;

	/* The rest is for mapping_check.h, and starts zeroed. */
	uint64_t from_ns, until_ns; /* what it holds for, if /proc has shown a change */
	uint64_t checked_ns;        /* samples up to then need no further check */
	uint64_t seen_ns;           /* when it was last seen in place */
	struct mapped_area area;
};

static inline bool mapping_is_valid_at(const struct mapping *mapping, uint64_t time_ns)
{
	return time_ns >= mapping->from_ns && (!mapping->until_ns || time_ns < mapping->until_ns);
}

static inline bool mapping_holds(const struct mapping *mapping, uint64_t addr)
{
	return mapping && mapping->start <= addr && addr < mapping->end;
}

struct address_space {
	ARRAY(struct mapping) mappings; /* sorted, and never overlapping */
	bool has_loose_code;            /* at some time: code that no loader has mapped */
	ARRAY(struct image *) evicted;

	/* The rest is for mapping_check.h. */
	bool has_moved_code, is_out_of_sight;
	struct maps_snapshot snapshot;
	uint64_t next_snapshot_ns;
};

/* Takes over the caller's hold. The kernel reports no unmapping: a mapping replaces what it covers.
 */
void address_space_map(struct address_space *space, struct mapping mapping);
/* Likewise, but the images that it covers stay held, since walked stacks may point into them. */
void address_space_correct(struct address_space *space, struct mapping mapping);
void address_space_copy(struct address_space *empty, const struct address_space *from);
/* Leaves it empty and usable. */
void address_space_deinit(struct address_space *space);

/* NULL if nothing is mapped there. Valid until the space changes. */
struct mapping *address_space_find(const struct address_space *space, uint64_t addr);

#endif
