/* What reading code depends on the CPU for. One file for each CPU fills this in. */
#ifndef OPKIT_ELF_CPU_H
#define OPKIT_ELF_CPU_H

#include <gelf.h>

#include "format/elf/rule.h"

enum {
	CPU_CODE_WINDOW = 16,
	BARE_CODE_REACH = 4096,
	PLT_START_SIZE = 64,
	PLT_MAX_STUB_SIZE = 32
};

/* Code that has no unwind table entry. */
struct bare_code {
	bool in_function; /* if not, `start` and `distance` are unknown */
	bool is_return_address, is_in_musl;
	bool is_far_reaching; /* `around` is as much as will be given */
	uint8_t start[CPU_CODE_WINDOW];
	uint64_t distance; /* from the start */
	/* The code on each side of the address, which is at index `at`. */
	const uint8_t *around;
	size_t around_size, at;
};

struct plt_shape {
	size_t header_size; /* 0 if the first entry is as long as the others */
	size_t entry_size;
	bool counts_from_got; /* rather than from .got.plt */
};

struct plt_stub {
	uint64_t elf_addr;
	uint64_t got_addr; /* what position-independent code counts its slots from */
	size_t size;
	uint8_t code[PLT_MAX_STUB_SIZE];
};

struct cpu {
	uint8_t word_size;
	uint8_t register_count;
	uint8_t stack_pointer, frame_pointer, return_address;
	/* A call puts the return address in that register, and frame records can lie anywhere in
	 * their frames. */
	bool has_link_register;
	/* A return address may be signed in the bits above one of these. A 0 ends the list. */
	uint8_t signed_address_widths[8];
	/* The registers that a call preserves, of which the first two are the return address and
	 * the frame pointer. */
	uint8_t saved[RULE_MAX_SAVED];
	uint8_t saved_count;
	uint32_t saved_mask;
	struct unwind_rule frame_pointer_rule;
	uint32_t irelative_relocation;

	/* Corrects the known faults of unwind tables. May be NULL. */
	struct unwind_rule (*mend_table_rule)(struct unwind_rule rule);
	struct plt_shape (*plt_shape)(const GElf_Shdr *section, const uint8_t code[PLT_START_SIZE]);
	/* The address of the GOT slot that the stub jumps through, or 0. */
	uint64_t (*plt_slot)(const struct cpu *cpu, const struct plt_stub *stub);
	struct unwind_rule (*plt_rule)(const struct cpu *cpu, const struct plt_stub *stub,
				       size_t distance);
	/* For a Go function that has moved the stack pointer this far since its entry. */
	struct unwind_rule (*frame_size_rule)(const struct cpu *cpu, uint32_t size);
	struct unwind_rule (*bare_code_rule)(const struct cpu *cpu, const struct bare_code *code);
	/*
	 * How far the stack pointer is below the CFA at an index in a function's code, or 0 if the
	 * code does not prove that. May be NULL.
	 */
	uint32_t (*frame_depth)(const uint8_t *code, size_t size, size_t at);
};

extern const struct cpu cpu_x86_64, cpu_i386, cpu_aarch64;
/* For the code that a signal's handler returns to. */
extern const struct unwind_rule x86_64_signal_rule;

/* NULL if opkit cannot unwind code for this kind of file. */
static inline const struct cpu *cpu_of_elf(const GElf_Ehdr *header)
{
	if (header->e_ident[EI_CLASS] == ELFCLASS32)
		return header->e_machine == EM_386 ? &cpu_i386 : NULL;
	if (header->e_machine == EM_AARCH64)
		return header->e_ident[EI_DATA] == ELFDATA2LSB ? &cpu_aarch64 : NULL;
	return header->e_machine == EM_X86_64 ? &cpu_x86_64 : NULL;
}

#endif
