/* What reading code depends on the CPU for. One file for each CPU fills this in. */
#ifndef OPKIT_ELF_CPU_H
#define OPKIT_ELF_CPU_H

#include <gelf.h>

#include "format/elf/rule.h"

enum {
	CPU_CODE_WINDOW = 16
};

/* Code that has no unwind table entry. */
struct bare_code {
	bool in_function; /* if not, `start` and `distance` are unknown */
	bool is_return_address;
	uint8_t start[CPU_CODE_WINDOW];
	uint64_t distance; /* from the start */
	uint8_t at_address[4];
};

struct cpu {
	uint8_t word_size;
	uint8_t register_count;
	uint8_t stack_pointer, frame_pointer, return_address;
	/* The registers that a call preserves, of which the first two are the return address and
	 * the frame pointer. */
	uint8_t saved[RULE_MAX_SAVED];
	uint8_t saved_count;
	uint32_t saved_mask;
	struct unwind_rule frame_pointer_rule;
	uint32_t irelative_relocation;

	/* A CPU may lack these; then only code with unwind tables is walked. */
	size_t (*plt_entry_size)(const GElf_Shdr *section, const uint8_t code[CPU_CODE_WINDOW]);
	/* The address of the GOT slot that the entry jumps through, or 0. */
	uint64_t (*plt_slot)(const uint8_t *entry, size_t size, uint64_t elf_addr);
	struct unwind_rule (*plt_rule)(const uint8_t *entry, size_t size, size_t distance);
	/* For a function that has moved the stack pointer this far since its entry. */
	struct unwind_rule (*frame_size_rule)(uint32_t size);
	struct unwind_rule (*bare_code_rule)(const struct bare_code *code);
};

extern const struct cpu cpu_x86_64, cpu_i386;

/* NULL if opkit cannot unwind code for this kind of file. */
static inline const struct cpu *cpu_of_elf(const GElf_Ehdr *header)
{
	if (header->e_ident[EI_CLASS] == ELFCLASS32)
		return header->e_machine == EM_386 ? &cpu_i386 : NULL;
	return header->e_machine == EM_X86_64 ? &cpu_x86_64 : NULL;
}

#endif
