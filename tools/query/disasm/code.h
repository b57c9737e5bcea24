/* An image's machine code and its disassembly. Addresses are image_binary_address()'s. */
#ifndef OPKIT_DISASM_CODE_H
#define OPKIT_DISASM_CODE_H

#include "format/elf/elf_file.h"
#include "tools/query/disasm/objdump.h"
#include "tools/query/model/profile.h"
#include "tools/query/symbolize/excerpts.h"
#include "tools/query/symbolize/symbolizer.h"

enum {
	/* How far to list past a sample in code that has no known extent. */
	LOOSE_CODE_TAIL = 32
};

/* A file that holds all of these bytes, or NULL. It is not for JIT code. */
const struct elf_file *image_code(struct symbolizer *symbolizer, const struct image *image,
				  uint64_t start, uint64_t end);

/* A stretch of code: a function, or some of the code that is in none. */
struct piece {
	uint64_t start, end; /* addresses in the binary; for JIT code, offsets */
	uint64_t offset;     /* of `start` in the image */
	uint32_t symbol_row; /* for the caller's use */
	const struct compilation *compilation;
	const struct elf_file *file; /* that holds it, unless it is JIT code */
};

/* Disassembles pieces in few runs of objdump. Set the first two members, and zero the rest. */
struct piece_reader {
	const struct image *image;
	const struct string_list *arguments;
	ARRAY(struct piece) pieces;
	const struct bundled *excerpts;
	struct disassembly disassembly;
	const struct elf_file *disassembled_file;
	uint64_t disassembled_end;
};

void piece_reader_deinit(struct piece_reader *reader);

/* Gives each piece its file, and drops those that have none. False if any was dropped. */
bool piece_reader_find_files(struct piece_reader *reader, struct symbolizer *symbolizer);
/* The disassembly then holds the piece, from line *first_ret on. Take the pieces in order. */
struct error *piece_reader_read(struct piece_reader *reader, const struct piece *piece,
				size_t *first_ret);

#endif
