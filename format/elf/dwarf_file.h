/* Opens the DWARF of a file for source positions, making up for what libdw 0.188 lacks. */
#ifndef OPKIT_ELF_DWARF_FILE_H
#define OPKIT_ELF_DWARF_FILE_H

#include <elfutils/libdw.h>

#include "format/elf/elf_file.h"
#include "format/elf/line_header.h"
#include "format/elf/search.h"

/* It starts zeroed. */
struct dwarf_file {
	Elf *elf;
	Dwarf *dwarf;
	/* What dwz has moved to a file that several programs share. */
	struct elf_file *shared_elf_file;
	struct dwarf_file *shared;
	struct arena inflated;
};

/* `file` is borrowed until dwarf_file_deinit(), which is needed whatever the result. */
struct error *dwarf_file_open(struct dwarf_file *dwarf, const struct elf_file *file,
			      const struct elf_search *search);
void dwarf_file_deinit(struct dwarf_file *dwarf);

/* False if it is damaged. The caller updates the section with the header. */
bool dwarf_inflate_if_zstd(Elf *elf, Elf_Scn *section, GElf_Shdr *header, struct arena *arena);

/* Empty ones for a big-endian file. They live as long as it does. */
struct line_sections dwarf_file_line_sections(const struct dwarf_file *dwarf);

#endif
