/* The user-space images of a recording, shared between all the mappings of each. */
#ifndef OPKIT_IMAGES_IMAGE_STORE_H
#define OPKIT_IMAGES_IMAGE_STORE_H

#include <sys/queue.h>

#include "format/elf/search.h"
#include "record/images/image.h"
#include "record/images/image_access.h"
#include "record/stream/perf_record.h"

struct shared_image;

struct image_store {
	const struct image_access *access;
	void *tree;
	/* Images that nothing maps, oldest first. Some are kept for the next run of the same
	 * program. */
	TAILQ_HEAD(, shared_image) idle;
	size_t idle_count;
	uint64_t closed_count; /* an image's frames go with it */
	struct elf_search search;
};

/* The store must not move. Release every image before deinitialising it. */
void image_store_init(struct image_store *store, const struct image_access *access);
void image_store_deinit(struct image_store *store);

/* Closes the images that have been idle since the last call, which may hold a disk or a mount. */
void image_store_sweep(struct image_store *store);

/* The image that a mapping record refers to, held once. Its file is opened now. */
struct image *image_store_acquire(struct image_store *store, const struct perf_record *record);

/* Only for images from a store. */
void image_hold(struct image *image);
void image_release(struct image *image);

#endif
