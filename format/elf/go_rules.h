/* Unwind rules for Go code. Its .debug_frame does not mark where stacks begin or are switched. */
#ifndef OPKIT_ELF_GO_RULES_H
#define OPKIT_ELF_GO_RULES_H

#include "format/elf/cpu.h"
#include "format/elf/go_table.h"
#include "format/elf/rule.h"

/* `name` is that of the function at the address. False if Go's table has nothing to say of it. */
bool go_find_rule(const struct go_table *table, const struct cpu *cpu, const char *name,
		  uint64_t elf_addr, struct unwind_rule *ret);

#endif
