/* Boils the call frame information of .eh_frame and .debug_frame down to unwind rules. */
#ifndef OPKIT_ELF_CFI_H
#define OPKIT_ELF_CFI_H

#include "format/elf/cpu.h"
#include "format/elf/elf_file.h"
#include "format/elf/rule.h"

struct cfi_table;

/* Both files are borrowed while the table lives; `debug_file` may be NULL. */
struct cfi_table *cfi_table_create(const struct elf_file *file, const struct elf_file *debug_file,
				   const struct cpu *cpu);
void cfi_table_destroy(struct cfi_table *table);

/* Costs microseconds, so callers cache it. A general rule lives as long as the table. */
struct unwind_rule cfi_table_find(struct cfi_table *table, uint64_t elf_addr);

#endif
