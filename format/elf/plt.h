/* PLT stubs, which have no symbols and, from some linkers, no unwind tables. */
#ifndef OPKIT_ELF_PLT_H
#define OPKIT_ELF_PLT_H

#include "format/base/map.h"
#include "format/elf/cpu.h"
#include "format/elf/elf_file.h"
#include "format/elf/function.h"
#include "format/elf/rule.h"
#include "format/elf/symtab.h"

enum {
	PLT_MAX_SECTIONS = 8
};

struct plt_section {
	uint64_t elf_addr, size;
	struct plt_shape shape;
};

struct plt {
	const struct elf_file *file;
	const struct cpu *cpu;
	struct plt_section sections[PLT_MAX_SECTIONS];
	size_t section_count;
	uint64_t got_addr;
	bool names_are_read;
	struct map name_by_slot;
	struct map name_offset_by_slot; /* in the file, for names that have not been read */
	struct arena arena;
};

/* `cpu` may be NULL, and then no stub is found. */
void plt_init(struct plt *plt, const struct elf_file *file, const struct cpu *cpu);
void plt_deinit(struct plt *plt);

/* Both are false outside the PLT. A stub is named NAME@plt, or not at all. */
bool plt_find_function(struct plt *plt, struct symtab *symtab, uint64_t elf_addr,
		       struct elf_function *ret);
bool plt_find_rule(const struct plt *plt, uint64_t elf_addr, struct unwind_rule *ret);

#endif
