/* The image of one process's generated code. Addresses are reused, so offsets are handed out. */
#ifndef OPKIT_IMAGES_JIT_IMAGE_H
#define OPKIT_IMAGES_JIT_IMAGE_H

#include "format/archive/types.h"

struct jit_image {
	struct opa_image sampled, named; /* the same image, for samples and for namings */
	uint64_t size;
	char path[24];
};

/* The image must not move afterwards. */
void jit_image_init(struct jit_image *image, const char *path, uint64_t elf_machine);

static inline uint64_t jit_image_reserve(struct jit_image *image, uint64_t size)
{
	/* Round offsets compress well, and none is 0. */
	uint64_t start = (image->size | 255) + 1;
	image->size = start + size;
	return start;
}

/* For samples. The name is borrowed. */
static inline struct opa_function jit_image_function(struct jit_image *image, const char *name,
						     uint64_t run_addr, uint64_t size)
{
	return (struct opa_function){.image = &image->sampled,
				     .name = name,
				     .start = jit_image_reserve(image, size),
				     .size = size,
				     .run_addr = run_addr};
}

#endif
