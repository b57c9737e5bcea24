#include "tools/query/disasm/code.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "format/archive/types.h"
#include "format/base/identity.h"
#include "format/elf/binary.h"
#include "format/elf/excerpt.h"

enum {
	/* Disassembling this much for nothing costs about as much as starting objdump again. */
	MAX_RUN_GAP = 64 << 10,
	MAX_RUN_SIZE = 2 << 20,
	/* Only the tail of loose code may reach past its segment. */
	MAX_OVERHANG = 2 * LOOSE_CODE_TAIL,
};

const struct elf_file *image_code(struct symbolizer *symbolizer, const struct image *image,
				  uint64_t start, uint64_t end)
{
	for (const struct bundled *bundled = image_excerpts(symbolizer, image); bundled;
	     bundled = bundled->next) {
		const struct elf_file *file = bundled->binary->file;
		uint64_t offset, clipped = code_layout_clip(file->layout, start, end);
		if (end - clipped <= MAX_OVERHANG &&
		    code_layout_to_offset(file->layout, start, &offset) &&
		    excerpt_holds(&bundled->excerpt, offset, clipped - start))
			return file;
	}
	const struct binary *binary = image_local_binary(symbolizer, image);
	return binary && end - start <= binary->file->size ? binary->file : NULL;
}

/* With few symbols to go by, objdump would name an address after the wrong one. */
static void relabel(const struct excerpt *excerpt, struct assembly_line *line, struct arena *arena)
{
	struct reference reference;
	if (!assembly_line_refers(line, &reference))
		return;
	const struct excerpt_label *label = excerpt_find_label(excerpt, reference.elf_addr);
	int before = (int)(reference.start - line->text);
	uint64_t addr = reference.elf_addr;
	char distance[24] = "";
	if (label && addr != label->name_addr)
		snprintf(distance, sizeof(distance), "%c0x%" PRIx64,
			 addr > label->name_addr ? '+' : '-',
			 addr > label->name_addr ? addr - label->name_addr
						 : label->name_addr - addr);
	char *text =
		label ? mem_printf("%.*s%" PRIx64 " <%s%s>%s", before, line->text, addr,
				   label->name, distance, reference.end)
		      : mem_printf("%.*s0x%" PRIx64 "%s", before, line->text, addr, reference.end);
	line->text = arena_take(arena, text);
}

/* Of a longer stretch than image_code() was asked for, only what it has vouched for is right. */
static struct error *image_disassemble(const struct bundled *excerpts, const struct elf_file *file,
				       uint64_t start, uint64_t end,
				       const struct string_list *arguments, struct disassembly *ret)
{
	TRY(disassemble(ret, file, start, end, arguments));
	for (const struct bundled *bundled = excerpts; bundled; bundled = bundled->next)
		if (bundled->binary->file == file)
			array_for_each(line, &ret->lines)
				relabel(&bundled->excerpt, line, &ret->rewritten_lines);
	return NULL;
}

void piece_reader_deinit(struct piece_reader *reader)
{
	array_deinit(&reader->pieces);
	disassembly_deinit(&reader->disassembly);
}

bool piece_reader_find_files(struct piece_reader *reader, struct symbolizer *symbolizer)
{
	size_t all = reader->pieces.count, kept = 0;
	array_for_each(piece, &reader->pieces) {
		if (!piece->compilation)
			piece->file =
				image_code(symbolizer, reader->image, piece->start, piece->end);
		if (piece->compilation || piece->file)
			reader->pieces.items[kept++] = *piece;
	}
	reader->pieces.count = kept;
	reader->excerpts = image_files_of(symbolizer, reader->image)->excerpts;
	return kept == all;
}

/* A run that reaches the piece from afar serves only if it has an instruction at its start. */
static struct error *ensure_disassembled(struct piece_reader *reader, const struct piece *piece)
{
	const struct compilation *jit = piece->compilation;
	const struct opa_image *stored = &reader->image->stored;
	if (jit)
		return disassemble_bare(&reader->disassembly,
					&(struct bare_bytes){stored->path, stored->elf_machine,
							     jit->code, jit->size, jit->run_addr,
							     jit->start},
					reader->arguments);
	const struct disassembly *known = &reader->disassembly;
	size_t first = array_count_below(&known->lines, piece->start);
	if (piece->file == reader->disassembled_file && piece->end <= reader->disassembled_end &&
	    first < known->lines.count && known->lines.items[first].elf_addr == piece->start)
		return NULL;
	uint64_t end = piece->end;
	for (const struct piece *next = piece + 1; next <= array_last(&reader->pieces); next++) {
		if (next->file != piece->file || next->start < piece->start ||
		    next->start > end + MAX_RUN_GAP || next->end - piece->start > MAX_RUN_SIZE)
			break;
		end = MAX(end, next->end);
	}
	reader->disassembled_file = piece->file;
	reader->disassembled_end = end;
	return image_disassemble(reader->excerpts, piece->file, piece->start, end,
				 reader->arguments, &reader->disassembly);
}

struct error *piece_reader_read(struct piece_reader *reader, const struct piece *piece,
				size_t *first_ret)
{
	TRY(ensure_disassembled(reader, piece));
	*first_ret = array_count_below(&reader->disassembly.lines, piece->start);
	return NULL;
}
