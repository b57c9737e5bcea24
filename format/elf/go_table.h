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
	bool has_first_lines;
	uint64_t data_addr; /* what offsets of functions' data count from; 0 if unknown */
	struct cursor names, units, files, pc_values, functions;
};

/* Reads the layouts of Go 1.18 and later. */
void go_table_init(struct go_table *table, const struct elf_file *file);

bool go_table_find_function(const struct go_table *table, uint64_t elf_addr,
			    struct elf_function *ret);

bool go_table_find_record(const struct go_table *table, uint64_t elf_addr,
			  struct elf_function *function_ret, struct cursor *record_ret);
/* What one of a function's tables says of an offset in its code, or -1. */
int32_t go_table_value(const struct go_table *table, uint32_t values_offset, uint64_t offset);

static inline uint32_t go_u32_at(struct cursor bytes, uint64_t offset)
{
	bytes = cursor_from(bytes, offset);
	return cursor_u32(&bytes);
}

struct go_frame {
	uint32_t size; /* how far the stack pointer has moved since the function's entry */
	bool is_outermost;
	bool switches_stacks; /* its caller cannot be found from the stack pointer */
};

bool go_table_find_frame(const struct go_table *table, uint64_t elf_addr, struct go_frame *ret);

/* The first of that name. */
bool go_table_find_named(const struct go_table *table, const char *name, uint64_t *elf_addr_ret);

#endif
