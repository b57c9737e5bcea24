/* A thread's registers and the copy of its stack, as a sample brings them. */
#ifndef OPKIT_UNWIND_REGISTERS_H
#define OPKIT_UNWIND_REGISTERS_H

#include <string.h>

#include "format/elf/cpu.h"
#include "format/elf/rule.h"
#include "record/stream/perf_record.h"

/* By DWARF number. */
struct registers {
	uint64_t values[RULE_MAX_REGISTERS];
	uint32_t known; /* a bit for each */
	uint64_t pc;
};

struct stack_copy {
	uint64_t addr;
	const uint8_t *bytes;
	size_t size;
	size_t word_size;
};

static inline bool stack_copy_read(const struct stack_copy *stack, uint64_t addr, uint64_t *ret)
{
	uint64_t at = addr - stack->addr;
	uint32_t narrow;
	if (at >= stack->size || stack->size - at < stack->word_size)
		return false;
	if (stack->word_size == sizeof(*ret)) {
		memcpy(ret, stack->bytes + at, sizeof(*ret));
	} else {
		memcpy(&narrow, stack->bytes + at, sizeof(narrow));
		*ret = narrow;
	}
	return true;
}

/* How one kind of kernel hands over user registers. One file for each CPU fills this in. */
struct sampled_cpu {
	const char *machine; /* as uname has it */
	uint64_t register_mask;
	/* Returns the CPU as the process sees it, which may be a 32-bit one. */
	const struct cpu *(*load_registers)(const struct perf_sample *sample,
					    struct registers *ret);
	const struct cpu *wide, *narrow; /* the second is NULL if we cannot walk 32-bit code */
};

extern const struct sampled_cpu sampled_x86_64, sampled_aarch64;

/* NULL for a machine whose stacks we cannot walk. */
static inline const struct sampled_cpu *sampled_cpu_of(const char *machine)
{
	if (strcmp(machine, sampled_aarch64.machine) == 0)
		return &sampled_aarch64;
	return strcmp(machine, sampled_x86_64.machine) == 0 ? &sampled_x86_64 : NULL;
}

#endif
