#include "format/base/memory.h"
#include "record/registers.h"

/* The kernel's order is ax bx cx dx si di bp sp ip, then (less flags and segments) r8 to r15. */
static const uint8_t dwarf_numbers[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};

static const struct cpu *load_registers(const struct perf_sample *sample, struct registers *ret)
{
	for (size_t i = 0; i < COUNT_OF(dwarf_numbers); i++)
		ret->values[dwarf_numbers[i]] = sample->registers[i];
	ret->known = (1U << COUNT_OF(dwarf_numbers)) - 1;
	ret->pc = ret->values[cpu_x86_64.return_address];
	return sample->register_abi == PERF_SAMPLE_REGS_ABI_64 ? &cpu_x86_64 : NULL;
}

const struct sampled_cpu sampled_x86_64 = {
	.machine = "x86_64",
	.register_mask = 0xff01ff,
	.load_registers = load_registers,
};
