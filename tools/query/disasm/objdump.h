/* Disassembles part of an ELF file, or bare code, by running objdump. */
#ifndef OPKIT_DISASM_OBJDUMP_H
#define OPKIT_DISASM_OBJDUMP_H

#include "format/base/buffer.h"
#include "format/elf/elf_file.h"

struct assembly_line {
	uint64_t elf_addr; /* for a line that is no instruction, of the next one */
	bool is_instruction;
	char *text;
	const char *section_heading;
};

/* It starts zeroed. Its strings point into its first two members. */
struct disassembly {
	struct buffer output;
	struct arena rewritten_lines;
	const char *file_format;
	ARRAY(struct assembly_line) lines; /* by address; objdump's labels are left out */
};

/* Replaces the contents. */
struct error *disassemble(struct disassembly *disassembly, const struct elf_file *file,
			  uint64_t start, uint64_t end, const struct string_list *arguments);

/* An instruction's "ADDRESS <LABEL>", as parts of its text. */
struct reference {
	uint64_t elf_addr;
	const char *start, *label, *end; /* the label has its brackets */
};

bool assembly_line_refers(const struct assembly_line *line, struct reference *ret);

struct bare_bytes {
	const char *name; /* for messages */
	uint64_t elf_machine;
	const void *bytes;
	uint64_t size, run_addr;
	uint64_t
		first_addr; /* the lines' `elf_addr` count from this; their text, from `run_addr` */
};

struct error *disassemble_bare(struct disassembly *disassembly, const struct bare_bytes *code,
			       const struct string_list *arguments);

void disassembly_deinit(struct disassembly *disassembly);

#endif
