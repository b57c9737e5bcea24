#ifndef OPKIT_ELF_FUNCTION_H
#define OPKIT_ELF_FUNCTION_H

#include "format/base/array.h"

struct elf_function {
	uint64_t elf_addr;
	uint64_t size;
	const char *name; /* empty if it has none */
};

/* Sorted by address. */
struct function_list {
	ARRAY_FIELDS(struct elf_function);
};

/* NULL unless the last function that starts at or before the address holds it. */
static inline const struct elf_function *function_list_find(const struct function_list *list,
							    uint64_t elf_addr)
{
	size_t before = array_count_up_to(list, elf_addr);
	const struct elf_function *function = before ? &list->items[before - 1] : NULL;
	return function && elf_addr - function->elf_addr < function->size ? function : NULL;
}

#endif
