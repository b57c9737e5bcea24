/* The functions that ELF symbol tables name, with one name for each address. */
#ifndef OPKIT_ELF_SYMTAB_H
#define OPKIT_ELF_SYMTAB_H

#include "format/base/map.h"
#include "format/elf/elf_file.h"
#include "format/elf/function.h"

struct elf_symbol {
	struct elf_function function;
	/* It states no size; `function.size` is the distance to whatever comes next. */
	bool is_unsized;
	bool is_local, is_weak;
	bool is_function; /* with a size, and neither a label nor an indirect function */
};

struct symbol_list {
	ARRAY_FIELDS(struct elf_symbol);
};

static inline void symbol_list_deinit(struct symbol_list *list)
{
	array_deinit(list);
}

struct symtab_entry;

struct string_table {
	const struct elf_file *file;
	size_t section;
	uint64_t file_offset, size;
};

/* It starts zeroed, and borrows the files. Names live as long as it does. */
struct symtab {
	ARRAY(struct symtab_entry) entries; /* sorted by address once finished */
	ARRAY(struct string_table) string_tables;
	bool has_local_symbols;
	/* Some table is so large that look-ups read names from the file one by one. */
	bool reads_on_demand;
	struct map name_by_entry;
	struct arena arena;
};

void symtab_add_file(struct symtab *symtab, const struct elf_file *file);
/* Call once, after adding the files and before any look-up. */
void symtab_finish(struct symtab *symtab);
void symtab_deinit(struct symtab *symtab);

/* The innermost symbol that holds the address. */
bool symtab_find(struct symtab *symtab, uint64_t elf_addr, struct elf_symbol *ret);
/* False unless exactly one address has this name. It reads every name. */
bool symtab_find_name(const struct symtab *symtab, const char *name, struct elf_function *ret);

/* Adds the symbols that start at the address. Two tables may both list one. */
void symtab_list_aliases(struct symtab *symtab, uint64_t elf_addr, struct symbol_list *ret);

/* The name of the indirect function whose resolver starts at this address, or NULL. */
const char *symtab_indirect_name(struct symtab *symtab, uint64_t elf_addr);

#endif
