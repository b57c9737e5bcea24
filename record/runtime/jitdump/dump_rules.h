/* Unwind rules from the records that a jitdump may have for each piece of code. */
#ifndef OPKIT_JITDUMP_DUMP_RULES_H
#define OPKIT_JITDUMP_DUMP_RULES_H

#include "format/base/map.h"
#include "format/elf/cpu.h"
#include "format/elf/rule.h"
#include "format/jit/code_file.h"

/* It starts zeroed. */
struct dump_rules {
	struct map number_by_place;
	ARRAY(struct unwind_rule) found;
};

void dump_rules_deinit(struct dump_rules *rules);

/* For the code that was at the address at that time. Its kind is RULE_NONE or RULE_SIMPLE. */
struct unwind_rule dump_rules_find(struct dump_rules *rules, struct code_file *file,
				   const struct cpu *cpu, uint64_t addr, uint64_t time_ns);

#endif
