/* A profile's images and locations, turned back into what an archive's writer takes. */
#ifndef OPKIT_OPARCHIVE_STORED_FRAMES_H
#define OPKIT_OPARCHIVE_STORED_FRAMES_H

#include "format/archive/types.h"
#include "format/base/map.h"
#include "tools/oparchive/packer.h"
#include "tools/query/model/profile.h"

/* Set the first member, and zero the rest. */
struct stored_frames {
	struct packer *packer;
	ARRAY(struct opa_image *) images;
	ARRAY(struct opa_frame *) frames;
	struct map function_by_owner;
	struct interner source_keys;
	ARRAY(struct opa_source *) sources;
	struct arena arena;
};

void stored_frames_deinit(struct stored_frames *stored);

struct opa_image *stored_image(struct stored_frames *stored, const struct image *image);
struct opa_frame *stored_frame(struct stored_frames *stored, const struct location *location);

#endif
