#include "tools/oparchive/cutter.h"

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
#include "tools/query/code.h"
#include "tools/query/excerpts.h"
#include "tools/query/naming.h"
#include "tools/query/objdump.h"
#include "tools/query/redactor.h"

enum {
	LONGEST_INSTRUCTION = 16
};

/* Addresses that share their source position. */
struct span {
	uint64_t start, end;
	bool is_listed; /* of an instruction that no sample has touched */
};

struct cutter {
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

static void cutter_deinit(struct cutter *cutter)
{
	excerpt_deinit(&cutter->excerpt);
	excerpt_wishes_deinit(&cutter->wishes);
	piece_reader_deinit(&cutter->code);
	array_deinit(&cutter->spans);
	interner_deinit(&cutter->label_names);
	interner_deinit(&cutter->frame_keys);
	array_deinit(&cutter->found);
}

static void wish_for_files(struct cutter *cutter)
{
	struct profile *profile = cutter->packer->profile;
	for (const struct bundled *bundled = image_excerpts(profile, cutter->image); bundled;
	     bundled = bundled->next)
		array_push(&cutter->wishes.files, bundled->binary->file);
	struct binary *local = image_local_binary(profile, cutter->image);
	if (!local)
		return;
	binary_symbols(local);
	const struct elf_file *const files[] = {local->file, binary_debug_file(local),
						local->mini_debuginfo};
	for (size_t i = 0; i < COUNT_OF(files); i++)
		if (files[i])
			array_push(&cutter->wishes.files, files[i]);
	intern_string(&cutter->wishes.names, KERNEL_TEXT_SYMBOL);
}

static void add_function(struct cutter *cutter, const struct symbol *symbol, uint64_t start)
{
	array_push(&cutter->wishes.stretches,
		   (struct wanted_stretch){start, start + symbol->size, NULL});
	array_push(&cutter->spans, (struct span){start, start + 1, false});
	/* opgprof charges foo.cold to foo. */
	size_t length = strcspn(symbol->raw_name, ".");
	if (symbol->raw_name[length])
		intern(&cutter->wishes.names, symbol->raw_name, length);
}

static void add_touched(struct cutter *cutter)
{
	struct packer *packer = cutter->packer;
	AUTO(map_deinit) struct map added = {0};
	array_for_each(touched, &packer->touched[cutter->image->number]) {
		const struct location *location = touched->location;
		const struct symbol *symbol = location->symbol;
		uint64_t addr;
		if (!image_binary_address(packer->profile, cutter->image, location->offset, &addr))
			continue;
		array_push(&cutter->spans, (struct span){addr, addr + 1, false});
		uint64_t start = symbol->size ? addr - (location->offset - symbol->start) : addr;
		uint64_t size = symbol->size ? symbol->size : LOOSE_CODE_TAIL + LONGEST_INSTRUCTION;
		if (symbol->size && !map_get(&added, map_pair(symbol->number, false)).number)
			add_function(cutter, symbol, start);
		if (touched->is_leaf && !packer->options->no_code &&
		    (!symbol->size || !map_get(&added, map_pair(symbol->number, true)).number))
			array_push(&cutter->code.pieces,
				   (struct piece){.start = start, .end = start + size});
		map_put_number(&added, map_pair(symbol->number, false), true);
		map_put_number(&added, map_pair(symbol->number, touched->is_leaf), true);
	}
	array_sort(&cutter->code.pieces, compare_leading_u64);
	piece_reader_find_files(&cutter->code, packer->profile);
	array_for_each(piece, &cutter->code.pieces)
		array_push(&cutter->wishes.stretches,
			   (struct wanted_stretch){piece->start, piece->end, piece->file});
}

static void add_label(struct cutter *cutter, const struct reference *reference)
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
	uint32_t number = intern(&cutter->label_names, name, (size_t)(end - name));
	array_push(&cutter->excerpt.labels,
		   (struct excerpt_label){reference->elf_addr, name_addr,
					  cutter->label_names.keys.items[number].bytes});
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

static struct error *read_instructions(struct cutter *cutter)
{
	const struct disassembly *code = &cutter->code.disassembly;
	array_for_each(piece, &cutter->code.pieces) {
		progress_show("disassembling", (uint64_t)(piece - cutter->code.pieces.items),
			      cutter->code.pieces.count);
		size_t i;
		TRY(piece_reader_read(&cutter->code, piece, &i));
		for (; i < code->lines.count && code->lines.items[i].elf_addr < piece->end; i++) {
			const struct assembly_line *line = &code->lines.items[i];
			struct reference reference;
			if (assembly_line_refers(line, &reference))
				add_label(cutter, &reference);
			uint64_t end = i + 1 < code->lines.count ? line[1].elf_addr : piece->end;
			if (line->is_instruction && cutter->has_lines)
				array_push(
					&cutter->spans,
					(struct span){line->elf_addr, MIN(end, piece->end), true});
		}
	}
	return NULL;
}

/* Without objdump, any byte may start an instruction. */
static void span_every_byte(struct cutter *cutter)
{
	array_for_each(piece, &cutter->code.pieces)
		for (uint64_t addr = piece->start; addr < piece->end && cutter->has_lines; addr++)
			array_push(&cutter->spans, (struct span){addr, addr + 1, true});
}

static uint32_t frame_number(struct cutter *cutter, struct source_frame frame,
			     uint32_t inlined_into)
{
	struct packer *packer = cutter->packer;
	const uintptr_t key[] = {
		inlined_into,        (uintptr_t)frame.function, (uintptr_t)frame.declared.file,
		frame.declared.line, (uintptr_t)frame.at.file,  frame.at.line};
	uint32_t number = intern(&cutter->frame_keys, key, sizeof(key));
	if (number == cutter->excerpt.frames.count) {
		frame.function = redact_name(packer->redactor, frame.function);
		frame.declared.file =
			packer_source_path(packer, cutter->image, frame.declared.file);
		frame.at.file = packer_source_path(packer, cutter->image, frame.at.file);
		array_push(&cutter->excerpt.frames, (struct excerpt_frame){frame, inlined_into, 0});
	}
	return number + 1;
}

static void add_lines(struct cutter *cutter)
{
	struct excerpt *excerpt = &cutter->excerpt;
	const struct source_frame_list *found = &cutter->found;
	array_sort(&cutter->spans, compare_leading_u64);
	uint64_t reach = 0;
	array_for_each(span, &cutter->spans) {
		progress_show("reading lines", (uint64_t)(span - cutter->spans.items),
			      cutter->spans.count);
		reach = MAX(reach, span->end);
		uint64_t end =
			span < array_last(&cutter->spans) ? MIN(reach, span[1].start) : reach;
		image_sources_at(cutter->packer->profile, cutter->image, span->start,
				 &cutter->found);
		if (!found->count || found->count > EXCERPT_MAX_INLINING)
			continue;
		if (span->is_listed)
			packer_need_source(cutter->packer, cutter->image, found->items->at.file);
		if (end == span->start)
			continue;
		uint32_t frame = 0;
		for (size_t i = found->count; i-- > 0;)
			frame = frame_number(cutter, found->items[i], frame);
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
			packer_need_source(packer, image,
					   symbol_position(packer->profile, location->symbol).file);
	}
}

static bool has_lines(struct profile *profile, struct image *image)
{
	for (const struct bundled *bundled = image->excerpts; bundled; bundled = bundled->next)
		if (bundled->excerpt.lines.count)
			return true;
	return image_source_map(profile, image);
}

void cutter_pack_image(struct packer *packer, struct image *image)
{
	need_sampled_sources(packer, image);
	if (image->stored.contents_size || !image_binary(packer->profile, image))
		return;
	static const struct string_list no_arguments;
	AUTO(cutter_deinit)
	struct cutter cutter = {packer, image, has_lines(packer->profile, image),
				.code = {.image = image, .arguments = &no_arguments}};
	wish_for_files(&cutter);
	add_touched(&cutter);
	struct error *error = packer->writer ? read_instructions(&cutter) : NULL;
	if (error || !packer->writer)
		span_every_byte(&cutter);
	if (error) {
		cutter.excerpt.labels.count = 0;
		notes_add_warning(packer->profile->search.notes, error,
				  "the bundle's assembly will show addresses without their names");
	}
	drop_implied_labels(&cutter.excerpt);
	if (cutter.has_lines)
		add_lines(&cutter);
	if (!packer->writer)
		return;
	excerpt_make_elf(&cutter.excerpt, &cutter.wishes);
	array_for_each(file, &cutter.wishes.files) {
		error = elf_file_check_unchanged(*file);
		if (error) {
			notes_add_warning(&packer->profile->query->notes, error,
					  "its lines and code are not packed");
			return;
		}
	}
	AUTO(buffer_deinit) struct buffer bytes = {0};
	excerpt_encode(&cutter.excerpt, &bytes);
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
