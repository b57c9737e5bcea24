#include "tools/oparchive/elf_minimizer.h"

#include <sys/param.h>

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/map.h"
#include "format/base/notes.h"
#include "format/base/progress.h"
#include "format/base/text.h"
#include "format/elf/binary.h"
#include "format/elf/elf_file.h"
#include "format/elf/excerpt.h"
#include "format/elf/excerpt_elf.h"
#include "format/elf/source_map.h"
#include "tools/query/disasm/code.h"
#include "tools/query/disasm/objdump.h"
#include "tools/query/spec/redactor.h"
#include "tools/query/symbolize/excerpts.h"
#include "tools/query/symbolize/symbolizer.h"

enum {
	LONGEST_INSTRUCTION = 16
};

/* Addresses that share their source position. */
struct span {
	uint64_t start, end;
	bool is_listed; /* of an instruction that no sample has touched */
};

struct elf_minimizer {
	struct packer *packer;
	struct image *image;
	bool has_lines;
	struct excerpt excerpt;
	struct excerpt_wishes wishes;
	struct piece_reader code;
	ARRAY(struct span) spans;
	struct interner label_names, frame_keys;
	struct source_frame_list found;
};

static void minimizer_deinit(struct elf_minimizer *minimizer)
{
	excerpt_deinit(&minimizer->excerpt);
	excerpt_wishes_deinit(&minimizer->wishes);
	piece_reader_deinit(&minimizer->code);
	array_deinit(&minimizer->spans);
	interner_deinit(&minimizer->label_names);
	interner_deinit(&minimizer->frame_keys);
	array_deinit(&minimizer->found);
}

static void wish_for_files(struct elf_minimizer *minimizer)
{
	struct symbolizer *symbolizer = minimizer->packer->symbolizer;
	for (const struct bundled *bundled = image_excerpts(symbolizer, minimizer->image); bundled;
	     bundled = bundled->next)
		array_push(&minimizer->wishes.files, bundled->binary->file);
	struct binary *local = image_local_binary(symbolizer, minimizer->image);
	if (!local)
		return;
	binary_symbols(local);
	const struct elf_file *const files[] = {local->file, binary_debug_file(local),
						local->mini_debuginfo};
	for (size_t i = 0; i < COUNT_OF(files); i++)
		if (files[i])
			array_push(&minimizer->wishes.files, files[i]);
	intern_string(&minimizer->wishes.names, KERNEL_TEXT_SYMBOL);
}

static void add_function(struct elf_minimizer *minimizer, const struct symbol *symbol,
			 uint64_t start)
{
	array_push(&minimizer->wishes.stretches,
		   (struct wanted_stretch){start, start + symbol->size, NULL});
	array_push(&minimizer->spans, (struct span){start, start + 1, false});
	/* opgprof charges foo.cold to foo. */
	size_t length = strcspn(symbol->raw_name, ".");
	if (symbol->raw_name[length])
		intern(&minimizer->wishes.names, symbol->raw_name, length);
}

static void add_touched(struct elf_minimizer *minimizer)
{
	struct packer *packer = minimizer->packer;
	AUTO(map_deinit) struct map added = {0};
	array_for_each(touched, &packer->touched[minimizer->image->number]) {
		const struct location *location = touched->location;
		const struct symbol *symbol = location->symbol;
		uint64_t addr;
		if (!image_binary_address(packer->symbolizer, minimizer->image, location->offset,
					  &addr))
			continue;
		array_push(&minimizer->spans, (struct span){addr, addr + 1, false});
		uint64_t start = symbol->size ? addr - (location->offset - symbol->start) : addr;
		uint64_t size = symbol->size ? symbol->size : LOOSE_CODE_TAIL + LONGEST_INSTRUCTION;
		if (symbol->size && !map_get(&added, map_pair(symbol->number, false)).number)
			add_function(minimizer, symbol, start);
		if (touched->is_leaf && !packer->options->no_code &&
		    (!symbol->size || !map_get(&added, map_pair(symbol->number, true)).number))
			array_push(&minimizer->code.pieces,
				   (struct piece){.start = start, .end = start + size});
		map_put_number(&added, map_pair(symbol->number, false), true);
		map_put_number(&added, map_pair(symbol->number, touched->is_leaf), true);
	}
	array_sort(&minimizer->code.pieces, compare_leading_u64);
	piece_reader_find_files(&minimizer->code, packer->symbolizer);
	array_for_each(piece, &minimizer->code.pieces)
		array_push(&minimizer->wishes.stretches,
			   (struct wanted_stretch){piece->start, piece->end, piece->file});
}

static void add_label(struct elf_minimizer *minimizer, const struct reference *reference)
{
	const char *name = reference->label + 1, *end = reference->end - 1;
	const char *digits = end;
	while (digits > name && strchr("0123456789abcdef", digits[-1]))
		digits--;
	uint64_t name_addr = reference->elf_addr;
	if (digits - name > 3 &&
	    (text_starts_with(digits - 3, "+0x") || text_starts_with(digits - 3, "-0x"))) {
		end = digits - 3;
		name_addr -= strtoull(end, NULL, 16);
	}
	uint32_t number = intern(&minimizer->label_names, name, (size_t)(end - name));
	array_push(&minimizer->excerpt.labels,
		   (struct excerpt_label){reference->elf_addr, name_addr,
					  minimizer->label_names.keys.items[number].bytes});
}

static void drop_implied_labels(struct excerpt *excerpt)
{
	array_sort(&excerpt->labels, compare_leading_u64);
	size_t kept = 0;
	array_for_each(label, &excerpt->labels) {
		const struct excerpt_label *last = kept ? &excerpt->labels.items[kept - 1] : NULL;
		if (!last || last->name != label->name || last->name_addr != label->name_addr)
			excerpt->labels.items[kept++] = *label;
	}
	excerpt->labels.count = kept;
}

static struct error *read_instructions(struct elf_minimizer *minimizer)
{
	const struct disassembly *code = &minimizer->code.disassembly;
	array_for_each(piece, &minimizer->code.pieces) {
		progress_show("disassembling", (uint64_t)(piece - minimizer->code.pieces.items),
			      minimizer->code.pieces.count);
		size_t i;
		TRY(piece_reader_read(&minimizer->code, piece, &i));
		for (; i < code->lines.count && code->lines.items[i].elf_addr < piece->end; i++) {
			const struct assembly_line *line = &code->lines.items[i];
			struct reference reference;
			if (assembly_line_refers(line, &reference))
				add_label(minimizer, &reference);
			uint64_t end = i + 1 < code->lines.count ? line[1].elf_addr : piece->end;
			if (line->is_instruction && minimizer->has_lines)
				array_push(
					&minimizer->spans,
					(struct span){line->elf_addr, MIN(end, piece->end), true});
		}
	}
	return NULL;
}

/* Without objdump, any byte may start an instruction. */
static void span_every_byte(struct elf_minimizer *minimizer)
{
	array_for_each(piece, &minimizer->code.pieces)
		for (uint64_t addr = piece->start; addr < piece->end && minimizer->has_lines;
		     addr++)
			array_push(&minimizer->spans, (struct span){addr, addr + 1, true});
}

static uint32_t frame_number(struct elf_minimizer *minimizer, struct source_frame frame,
			     uint32_t inlined_into)
{
	struct packer *packer = minimizer->packer;
	const uintptr_t key[] = {
		inlined_into,        (uintptr_t)frame.function, (uintptr_t)frame.declared.file,
		frame.declared.line, (uintptr_t)frame.at.file,  frame.at.line};
	uint32_t number = intern(&minimizer->frame_keys, key, sizeof(key));
	if (number == minimizer->excerpt.frames.count) {
		frame.function = redact_name(packer->redactor, frame.function);
		frame.declared.file =
			packer_source_path(packer, minimizer->image, frame.declared.file);
		frame.at.file = packer_source_path(packer, minimizer->image, frame.at.file);
		array_push(&minimizer->excerpt.frames,
			   (struct excerpt_frame){frame, inlined_into, 0});
	}
	return number + 1;
}

static void add_lines(struct elf_minimizer *minimizer)
{
	struct excerpt *excerpt = &minimizer->excerpt;
	const struct source_frame_list *found = &minimizer->found;
	array_sort(&minimizer->spans, compare_leading_u64);
	uint64_t reach = 0;
	array_for_each(span, &minimizer->spans) {
		progress_show("reading lines", (uint64_t)(span - minimizer->spans.items),
			      minimizer->spans.count);
		reach = MAX(reach, span->end);
		uint64_t end =
			span < array_last(&minimizer->spans) ? MIN(reach, span[1].start) : reach;
		image_sources_at(minimizer->packer->symbolizer, minimizer->image, span->start,
				 &minimizer->found);
		if (!found->count || found->count > EXCERPT_MAX_INLINING)
			continue;
		if (span->is_listed)
			packer_need_source(minimizer->packer, minimizer->image,
					   found->items->at.file);
		if (end == span->start)
			continue;
		uint32_t frame = 0;
		for (size_t i = found->count; i-- > 0;)
			frame = frame_number(minimizer, found->items[i], frame);
		struct excerpt_lines *last =
			excerpt->lines.count ? array_last(&excerpt->lines) : NULL;
		if (last && last->end == span->start && last->innermost_frame == frame)
			last->end = end;
		else
			array_push(&excerpt->lines,
				   (struct excerpt_lines){span->start, end, frame});
	}
}

static void need_sampled_sources(struct packer *packer, const struct image *image)
{
	array_for_each(touched, &packer->touched[image->number]) {
		const struct location *location = touched->location;
		for (size_t i = 0; i < location->frame_count; i++)
			packer_need_source(packer, image, location->frames[i].at.file);
		if (touched->is_leaf)
			packer_need_source(
				packer, image,
				symbol_position(packer->symbolizer, location->symbol).file);
	}
}

static bool has_lines(struct symbolizer *symbolizer, struct image *image)
{
	for (const struct bundled *bundled = image_files_of(symbolizer, image)->excerpts; bundled;
	     bundled = bundled->next)
		if (bundled->excerpt.lines.count)
			return true;
	return image_source_map(symbolizer, image);
}

void elf_minimizer_pack(struct packer *packer, struct image *image)
{
	need_sampled_sources(packer, image);
	if (image->stored.contents_size || !image_binary(packer->symbolizer, image))
		return;
	static const struct string_list no_arguments;
	AUTO(minimizer_deinit)
	struct elf_minimizer minimizer = {packer, image, has_lines(packer->symbolizer, image),
					  .code = {.image = image, .arguments = &no_arguments}};
	wish_for_files(&minimizer);
	add_touched(&minimizer);
	struct error *error = packer->writer ? read_instructions(&minimizer) : NULL;
	if (error || !packer->writer)
		span_every_byte(&minimizer);
	if (error) {
		minimizer.excerpt.labels.count = 0;
		notes_add_warning(packer->symbolizer->notes, error,
				  "the bundle's assembly will show addresses without their names");
	}
	drop_implied_labels(&minimizer.excerpt);
	if (minimizer.has_lines)
		add_lines(&minimizer);
	if (!packer->writer)
		return;
	excerpt_make_elf(&minimizer.excerpt, &minimizer.wishes);
	array_for_each(file, &minimizer.wishes.files) {
		error = elf_file_check_unchanged(*file);
		if (error) {
			notes_add_warning(packer->symbolizer->notes, error,
					  "its lines and code are not packed");
			return;
		}
	}
	AUTO(buffer_deinit) struct buffer bytes = {0};
	excerpt_encode(&minimizer.excerpt, &bytes);
	const char *path = redact_path(packer->redactor, image->stored.path);
	packer_attach(
		packer,
		&(struct opa_attachment){.role = OPA_ROLE_EXCERPT,
					 .path = path,
					 .size = bytes.count,
					 .uses = &(struct opa_use){image->stored.identity, path},
					 .use_count = 1},
		bytes.items);
}
