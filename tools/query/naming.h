/* Adds what bundles and this machine's binaries know to what the archive has stored, once for each
 * address. */
#ifndef OPKIT_QUERY_NAMING_H
#define OPKIT_QUERY_NAMING_H

#include "format/elf/binary.h"
#include "format/elf/source_map.h"
#include "format/elf/symtab.h"
#include "tools/query/profile.h"

/* What a kernel's offsets count from. */
#define KERNEL_TEXT_SYMBOL "_stext"

/* NULL unless the very build that was recorded is here. */
struct binary *image_local_binary(struct profile *profile, struct image *image);
/* Whether another build has its build-id, which is all that a bundle's excerpts go by. */
bool image_shares_build_id(const struct profile *profile, const struct image *image);
/* A bundle's excerpt of it, else the same. Ask it only for its headers. */
struct binary *image_binary(struct profile *profile, struct image *image);
/* Those that hold the function at this address, if any do. NULL if there is no binary. */
struct symtab *image_symbols(struct profile *profile, struct image *image, uint64_t elf_addr);
/* Of the local binary, or NULL. */
struct source_map *image_source_map(struct profile *profile, struct image *image);
/* The address in that binary, which for a vmlinux differs from image_address(). */
bool image_binary_address(struct profile *profile, struct image *image, uint64_t offset,
			  uint64_t *elf_addr_ret);

/* As source_map_find(). In JIT code, only the addresses in samples have positions. */
void image_find_sources(struct profile *profile, struct image *image, uint64_t offset,
			struct source_frame_list *ret);

/* Likewise, by the address in the binary. */
void image_sources_at(struct profile *profile, struct image *image, uint64_t elf_addr,
		      struct source_frame_list *ret);

/* Names the code that the recorder had no name for. */
void naming_improve_symbols(struct profile *profile);
/* Gives every location its frames. */
void naming_fill_frames(struct profile *profile, unsigned needs);

/* The functions that share its code, as folding_list_others() gives them; empty if none do. */
const char *symbol_folded_names(struct profile *profile, struct symbol *symbol);

/* The line of the function's first address, or for an inlined one, of its declaration. */
struct source_position symbol_position(struct profile *profile, struct symbol *symbol);

/* Whether naming_improve_symbols() could divide a function that has an extent but no name. */
bool image_may_gain_names(struct profile *profile, struct image *image);

#endif
