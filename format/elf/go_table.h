/* The function table that the Go runtime needs for itself, and that stripping therefore leaves. */
#ifndef OPKIT_ELF_GO_TABLE_H
#define OPKIT_ELF_GO_TABLE_H

#include "format/base/cursor.h"
#include "format/elf/elf_file.h"
#include "format/elf/function.h"

/* It points into the file's data. With no functions, it answers nothing. */
struct go_table {
	bool is_go; /* even if its table cannot be read */
	uint64_t function_count;
	uint64_t text_addr;
	uint8_t instruction_quantum;
	uint8_t flags_offset; /* in a function's record */
	struct cursor names, pc_values, functions;
};

/* Reads the layouts of Go 1.18 and later. */
void go_table_init(struct go_table *table, const struct elf_file *file);

bool go_table_find_function(const struct go_table *table, uint64_t elf_addr,
			    struct elf_function *ret);

struct go_frame {
	uint32_t size; /* how far the stack pointer has moved since the function's entry */
	bool is_outermost;
	bool switches_stacks; /* its caller cannot be found from the stack pointer */
};

bool go_table_find_frame(const struct go_table *table, uint64_t elf_addr, struct go_frame *ret);

/* The first of that name. */
bool go_table_find_named(const struct go_table *table, const char *name, uint64_t *elf_addr_ret);

#endif
