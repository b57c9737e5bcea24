/* Lines and inlined functions from Go's own table, for a program that has no DWARF. */
#ifndef OPKIT_ELF_GO_LINES_H
#define OPKIT_ELF_GO_LINES_H

#include "format/elf/elf_file.h"
#include "format/elf/go_table.h"
#include "format/elf/source_map.h"

/* As source_map_find(), but the strings point into the file, and equal ones may lie apart. */
void go_lines_find(const struct go_table *table, const struct elf_file *file, uint64_t elf_addr,
		   struct source_frame_list *ret);

#endif
