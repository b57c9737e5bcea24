/* Boils the call frame information of .eh_frame and .debug_frame down to unwind rules. */
#ifndef OPKIT_ELF_CFI_H
#define OPKIT_ELF_CFI_H

#include "format/base/cursor.h"
#include "format/elf/cpu.h"
#include "format/elf/elf_file.h"
#include "format/elf/rule.h"

struct cfi_table;

/* Both files are borrowed while the table lives; `debug_file` may be NULL. */
struct cfi_table *cfi_table_create(const struct elf_file *file, const struct elf_file *debug_file,
				   const struct cpu *cpu);
void cfi_table_destroy(struct cfi_table *table);

/* From a loose .eh_frame at that address, of a 64-bit CPU. Any but a simple rule counts as none. */
struct unwind_rule cfi_find_simple(struct cursor eh_frame, uint64_t frame_addr,
				   const struct cpu *cpu, uint64_t addr);

/* Costs microseconds, so callers cache it. A general rule lives as long as the table. */
struct unwind_rule cfi_table_find(struct cfi_table *table, uint64_t elf_addr);

#endif
