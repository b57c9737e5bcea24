#include "format/elf/cpu.h"
#include "record/stream/perf_record.h"
#include "record/unwind/registers.h"

/* The kernel's order is x0 to x30 and sp, which is DWARF's too, and then pc. */
enum {
	PC = 32
};

static const struct cpu *load_registers(const struct perf_sample *sample, struct registers *ret)
{
	memcpy(ret->values, sample->registers, PC * sizeof(*ret->values));
	ret->pc = sample->registers[PC];
	/* A 32-bit Arm program's registers mean other things, so its stacks are cut at the leaf. */
	ret->known = sample->register_abi == PERF_SAMPLE_REGS_ABI_64 ? UINT32_MAX : 0;
	return &cpu_aarch64;
}

const struct sampled_cpu sampled_aarch64 = {
	.machine = "aarch64",
	.register_mask = (2ULL << PC) - 1,
	.load_registers = load_registers,
	.wide = &cpu_aarch64,
};
