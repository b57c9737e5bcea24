#include "format/base/memory.h"
#include "format/elf/cpu.h"
#include "record/stream/perf_record.h"
#include "record/unwind/registers.h"

/* The kernel's order is ax bx cx dx si di bp sp ip, then (less flags and segments) r8 to r15. */
static const uint8_t dwarf_numbers_64[] = {0, 3, 2,  1,  4,  5,  6,  7, 16,
					   8, 9, 10, 11, 12, 13, 14, 15};
static const uint8_t dwarf_numbers_32[] = {0, 3, 1, 2, 6, 7, 5, 4, 8};

/* rbx and r12 to r15, by their places in a sample. */
static const uint8_t callee_saved[] = {1, 13, 14, 15, 16};

/* An NMI inside the kernel does not trust the saved copies of these, and gives -1 for each. */
static uint32_t withheld_registers(const struct perf_sample *sample, const struct cpu *cpu,
				   const uint8_t *numbers)
{
	uint32_t withheld = 0;
	for (size_t i = 0; i < COUNT_OF(callee_saved); i++) {
		if (sample->registers[callee_saved[i]] != UINT64_MAX)
			return 0;
		if (callee_saved[i] < cpu->register_count)
			withheld |= 1U << numbers[callee_saved[i]];
	}
	return withheld;
}

static const struct cpu *load_registers(const struct perf_sample *sample, struct registers *ret)
{
	bool is_wide = sample->register_abi == PERF_SAMPLE_REGS_ABI_64;
	const struct cpu *cpu = is_wide ? &cpu_x86_64 : &cpu_i386;
	const uint8_t *numbers = is_wide ? dwarf_numbers_64 : dwarf_numbers_32;
	for (size_t i = 0; i < cpu->register_count; i++)
		ret->values[numbers[i]] =
			is_wide ? sample->registers[i] : (uint32_t)sample->registers[i];
	ret->known = ((1U << cpu->register_count) - 1) & ~withheld_registers(sample, cpu, numbers);
	ret->pc = ret->values[cpu->return_address];
	return cpu;
}

const struct sampled_cpu sampled_x86_64 = {
	.machine = "x86_64",
	.register_mask = 0xff01ff,
	.load_registers = load_registers,
	.wide = &cpu_x86_64,
	.narrow = &cpu_i386,
};
