/* The functions that ELF symbol tables name, with one name for each address. */
#ifndef OPKIT_ELF_SYMTAB_H
#define OPKIT_ELF_SYMTAB_H

#include "format/elf/elf_file.h"
#include "format/elf/function.h"

struct elf_symbol {
	struct elf_function function;
	uint32_t enclosing; /* one more than the index of the symbol that it lies in, or 0 */
	uint8_t rank;       /* among aliases, the lowest wins */
	/* It states no size; `function.size` is the distance to whatever comes next. */
	bool is_unsized;
	bool is_indirect, is_local;
};

/* It starts zeroed. Names are borrowed from the files. */
struct symtab {
	ARRAY(struct elf_symbol) symbols; /* sorted by address once finished */
	ARRAY(struct elf_symbol) aliases; /* the names that lost */
	bool has_local_symbols;
	struct arena arena;
};

void symtab_add_file(struct symtab *symtab, const struct elf_file *file);
/* Call once, after adding the files and before any look-up. */
void symtab_finish(struct symtab *symtab);
void symtab_deinit(struct symtab *symtab);

/* The innermost symbol that holds the address, or NULL. */
const struct elf_symbol *symtab_find(const struct symtab *symtab, uint64_t elf_addr);

/* The other names that start at this address: returns how many, and the first in *first_ret. */
size_t symtab_aliases(const struct symtab *symtab, uint64_t elf_addr,
		      const struct elf_symbol **first_ret);

/* The name of the indirect function whose resolver starts at this address, or NULL. */
const char *symtab_indirect_name(const struct symtab *symtab, uint64_t elf_addr);

#endif
