/* The machine code of an image that is no JIT's. Addresses are image_binary_address()'s. */
#ifndef OPKIT_QUERY_CODE_H
#define OPKIT_QUERY_CODE_H

#include "tools/query/objdump.h"
#include "tools/query/profile.h"

/* A file that holds all of these bytes, or NULL. */
const struct elf_file *image_code(struct profile *profile, struct image *image, uint64_t start,
				  uint64_t end);

/* `file` is from image_code(). Of a longer stretch, only what that has vouched for is right. */
struct error *image_disassemble(const struct image *image, const struct elf_file *file,
				uint64_t start, uint64_t end, const struct string_list *arguments,
				struct disassembly *ret);

#endif
