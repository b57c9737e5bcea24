/* What a bundle keeps of one image: some code and symbols, what that code refers to, its lines. */
#ifndef OPKIT_ELF_EXCERPT_H
#define OPKIT_ELF_EXCERPT_H

#include "format/base/buffer.h"
#include "format/base/expansion.h"
#include "format/elf/source_map.h"

enum {
	EXCERPT_MAX_INLINING = 1024
};

/* Part of an ELF file that has zeros everywhere else. */
struct excerpt_piece {
	uint64_t file_offset, size;
	const void *bytes;
};

/* From this address up to the next label's, a disassembler says "NAME+DISTANCE". */
struct excerpt_label {
	uint64_t from;
	uint64_t name_addr;
	const char *name;
};

/* Frames are numbered from 1. */
struct excerpt_frame {
	struct source_frame source;
	uint32_t inlined_into; /* a lower number, or 0 */
	uint32_t depth;
};

struct excerpt_lines {
	uint64_t start, end;
	uint32_t innermost_frame;
};

/* It starts zeroed. What has addresses is sorted by them, and does not overlap. */
struct excerpt {
	ARRAY(struct excerpt_piece) pieces;
	ARRAY(struct excerpt_label) labels;
	ARRAY(struct excerpt_frame) frames;
	ARRAY(struct excerpt_lines) lines;
	struct arena arena;
};

void excerpt_deinit(struct excerpt *excerpt);

void excerpt_encode(const struct excerpt *excerpt, struct buffer *out);
/* The excerpt borrows the bytes. False if they are malformed, or expand too far. */
bool excerpt_decode(struct excerpt *excerpt, const void *bytes, size_t size,
		    struct expansion *expansion);

/* Writes the ELF file, with holes, to an empty file. False with errno set. */
bool excerpt_write_elf(const struct excerpt *excerpt, int fd);
bool excerpt_holds(const struct excerpt *excerpt, uint64_t file_offset, uint64_t size);
/* NULL if there is none. */
const struct excerpt_label *excerpt_find_label(const struct excerpt *excerpt, uint64_t elf_addr);
/* As source_map_find(). */
void excerpt_find_sources(const struct excerpt *excerpt, uint64_t elf_addr,
			  struct source_frame_list *ret);

#endif
