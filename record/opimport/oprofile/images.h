/*
 * Turns the keys of a session's files into frames. OProfile knows a build only by its modification
 * time, so a file with another time names nothing.
 */
#ifndef OPKIT_OPROFILE_IMAGES_H
#define OPKIT_OPROFILE_IMAGES_H

#include "format/archive/types.h"
#include "format/base/map.h"
#include "format/elf/search.h"
#include "record/images/kernel.h"
#include "record/opimport/oprofile/path.h"
#include "record/opimport/oprofile/session.h"
#include "record/opimport/shared/import.h"

struct oprofile_image;
struct oprofile_jit;

/* It must not move. */
struct oprofile_images {
	struct import *import;
	const struct oprofile_session *session;
	struct elf_search search;
	struct map file_by_place; /* a file whose header describes the image */
	struct map is_rebuilt;    /* by place: the headers disagree */
	struct interner keys, jit_paths;
	ARRAY(struct oprofile_image *) items;
	ARRAY(struct oprofile_jit *) jits;
	bool has_looked_for_kallsyms;
	struct kernel kernel;
	uint64_t kernel_text_addr; /* 0 unless the kernel has symbols */
	struct arena arena;
};

void oprofile_images_init(struct oprofile_images *images, struct import *import,
			  const struct oprofile_session *session);
void oprofile_images_deinit(struct oprofile_images *images);

/* `place` is one of the part's three. */
struct oprofile_image *oprofile_image_find(struct oprofile_images *images,
					   const struct oprofile_part *part,
					   const struct oprofile_place *place);
struct opa_image *oprofile_image_stored(struct oprofile_images *images,
					struct oprofile_image *image);
struct opa_frame *oprofile_image_frame(struct oprofile_images *images, struct oprofile_image *image,
				       uint64_t key);

/* Warns of each image whose frames have no names. */
void oprofile_images_note_problems(const struct oprofile_images *images);

#endif
