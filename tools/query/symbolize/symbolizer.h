/*
 * Looks up what bundles and this machine's binaries know of a profile's images and symbols. It
 * keeps each answer, and does not change the profile.
 */
#ifndef OPKIT_SYMBOLIZE_SYMBOLIZER_H
#define OPKIT_SYMBOLIZE_SYMBOLIZER_H

#include "format/archive/attachments.h"
#include "format/base/notes.h"
#include "format/elf/binary.h"
#include "format/elf/search.h"
#include "format/elf/source_map.h"
#include "format/elf/symtab.h"
#include "tools/query/model/profile.h"
#include "tools/query/spec/options.h"

/* What a kernel's offsets count from. */
#define KERNEL_TEXT_SYMBOL "_stext"

struct bundled;

/* Each part is filled in when it is first asked for. */
struct image_files {
	bool has_looked_for_excerpts, has_looked_for_binary, has_looked_for_sources;
	bool is_refused; /* a file was there, but unfit, and a warning has said so */
	bool has_peeked, may_gain_names;
	struct bundled *excerpts;
	struct binary *binary;
	struct source_map *sources;
	uint64_t kernel_text_start; /* in the vmlinux */
};

/* Likewise. */
struct symbol_facts {
	const char *name, *plain_name, *folded;
	bool has_position;
	struct source_position position;
	const struct symbol *next_namesake; /* a ring */
};

struct symbolizer {
	const struct profile *profile;
	struct query *query;
	struct notes *notes;
	struct elf_search search, silent_search;
	struct attachments attachments;
	ARRAY(struct image_files *) images;
	ARRAY(struct symbol_facts *) symbols;
	struct arena arena;
};

/* The profile and the query are borrowed. Deinitialise it whatever the result. */
struct error *symbolizer_init(struct symbolizer *symbolizer, const struct profile *profile,
			      struct query *query);
void symbolizer_deinit(struct symbolizer *symbolizer);

/* What has been found so far. These two look for nothing. */
struct image_files *image_files_of(struct symbolizer *symbolizer, const struct image *image);

static inline struct symbol_facts *symbol_facts_of(struct symbolizer *symbolizer,
						   const struct symbol *symbol)
{
	struct symbol_facts **facts = array_slot(&symbolizer->symbols, symbol->number);
	if (!*facts)
		*facts = arena_zeroed(&symbolizer->arena, sizeof(**facts));
	return *facts;
}

/* NULL unless the very build that was recorded is here. */
struct binary *image_local_binary(struct symbolizer *symbolizer, const struct image *image);
/* Whether another build has its build-id, which is all that a bundle's excerpts go by. */
bool image_shares_build_id(struct symbolizer *symbolizer, const struct image *image);
/* A bundle's excerpt of it, else the same. Ask it only for its headers. */
struct binary *image_binary(struct symbolizer *symbolizer, const struct image *image);
/* Those that hold the function at this address, if any do. NULL if there is no binary. */
struct symtab *image_symbols(struct symbolizer *symbolizer, const struct image *image,
			     uint64_t elf_addr);
/* Of the local binary, or NULL. */
struct source_map *image_source_map(struct symbolizer *symbolizer, const struct image *image);
/* The address in that binary, which for a vmlinux differs from image_address(). */
bool image_binary_address(struct symbolizer *symbolizer, const struct image *image, uint64_t offset,
			  uint64_t *elf_addr_ret);

/* As source_map_find(). In JIT code, only the addresses in samples have positions. */
void image_find_sources(struct symbolizer *symbolizer, const struct image *image, uint64_t offset,
			struct source_frame_list *ret);

/* Likewise, by the address in the binary. */
void image_sources_at(struct symbolizer *symbolizer, const struct image *image, uint64_t elf_addr,
		      struct source_frame_list *ret);

/* The functions that share its code, as folding_list_others() gives them; empty if none do. */
const char *symbol_folded_names(struct symbolizer *symbolizer, const struct symbol *symbol);

/* The line of the function's first address, or for an inlined one, of its declaration. */
struct source_position symbol_position(struct symbolizer *symbolizer, const struct symbol *symbol);

/* Whether symbolize_unnamed() could divide a function that has an extent but no name. */
bool image_may_gain_names(struct symbolizer *symbolizer, const struct image *image);

#endif
