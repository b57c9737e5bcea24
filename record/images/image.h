/* An image as the recorder knows it, with a cache of every address that a stack has touched. */
#ifndef OPKIT_IMAGES_IMAGE_H
#define OPKIT_IMAGES_IMAGE_H

#include "format/archive/types.h"
#include "format/base/map.h"
#include "format/elf/binary.h"
#include "format/elf/cpu.h"
#include "format/elf/elf_file.h"
#include "format/elf/function.h"
#include "format/elf/search.h"
#include "record/unwind/unwind.h"

struct image {
	struct opa_image stored; /* first, so that the two convert */
	struct binary *binary;   /* NULL unless it is an ELF image that could be opened */
	bool is_generated; /* code made at run time, where frame pointers are all there is to go by
			    */
	uint64_t fingerprint_ctime_ns; /* of the file at its path, when that was compared */
	struct opa_function unknown_function;
	/* In libc, once seen: the two outermost frames of a thread. */
	struct opa_frame *thread_start, *thread_root;
	struct map entry_by_offset;
	struct map function_by_start;
	struct arena arena;
};

/* The image must not move afterwards. */
void image_init(struct image *image, enum opa_image_kind kind, const char *path);
void image_deinit(struct image *image);

/* Takes over the file. */
void image_attach_file(struct image *image, struct elf_file *file, const struct elf_search *search);

/* For callers that know the function themselves; its `elf_addr` is an offset here. May be NULL. */
struct unwind_entry *image_add_entry(struct image *image, uint64_t offset,
				     const struct elf_function *function);

/* Entries live as long as the image. Only the second call makes sure of the rule. */
struct unwind_entry *image_entry(struct image *image, uint64_t offset);
struct unwind_entry *image_entry_with_rule(struct image *image, const struct cpu *cpu,
					   uint64_t offset, bool is_return_address);
/* For an entry of any image. */
void image_find_depth(struct unwind_entry *entry);

#endif
