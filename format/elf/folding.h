/* Functions with identical code, of which the linker or the compiler has kept one copy. */
#ifndef OPKIT_ELF_FOLDING_H
#define OPKIT_ELF_FOLDING_H

#include "format/elf/binary.h"

/*
 * The raw names of the other functions that share this one's code, each ended by a newline, or NULL
 * if there are none. A name that finds no room is left empty. The caller frees the text.
 */
char *folding_list_others(struct binary *binary, uint64_t elf_addr, const char *name);

/* Whether the names alone show one function, as with malloc and __libc_malloc, or C1 and C2. */
bool folding_is_plain_alias(const char *name, const char *other);

#endif
