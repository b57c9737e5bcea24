#include "tools/opannotate/assembly_mode.h"

#include <inttypes.h>
#include <sys/param.h>

#include "format/archive/types.h"
#include "format/base/identity.h"
#include "format/base/output_file.h"
#include "format/base/text.h"
#include "format/elf/source_map.h"
#include "tools/query/analysis/places.h"
#include "tools/query/disasm/code.h"
#include "tools/query/disasm/objdump.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/tally.h"
#include "tools/query/output/output_tree.h"
#include "tools/query/source/sources.h"
#include "tools/query/symbolize/names.h"
#include "tools/query/symbolize/symbolizer.h"

enum {
	/* As in OProfile: more functions than this are listed by address, in few runs of objdump.
	 */
	MAX_LISTED_BY_COST = 50,
};

struct sampled_address {
	uint64_t elf_addr;
	const struct location *location;
	uint32_t row; /* of the places */
};

struct image_listing {
	struct annotator *annotator;
	const struct places *places;
	struct image *image;
	ARRAY(struct sampled_address) addresses;
	struct piece_reader code;
	size_t first_line; /* of the piece being printed */
	const char *section_heading;
	struct source_frame_list frames;
	struct source_position last_position;
};

static void image_listing_deinit(struct image_listing *listing)
{
	array_deinit(&listing->addresses);
	piece_reader_deinit(&listing->code);
	array_deinit(&listing->frames);
}

static bool find_address(void *context, const struct location *location, size_t frame,
			 uint64_t *key_ret)
{
	(void)context;
	*key_ret = location->number;
	return frame == 0;
}

static struct symbol *symbol_in_row(const struct annotator *annotator, size_t row)
{
	return annotator->profile->symbols.items[annotator->symbols.keys.items[row]];
}

static bool is_listed(const struct annotator *annotator, size_t symbol_row)
{
	return costs_reach(tally_costs(&annotator->symbols, symbol_row), annotator->totals,
			   annotator->width, annotator->options->threshold);
}

static void collect_addresses(struct image_listing *listing)
{
	const struct profile *profile = listing->annotator->profile;
	const struct tally *places = &listing->places->self;
	for (uint32_t row = 0; row < places->keys.count; row++) {
		const struct location *location = profile->locations.items[places->keys.items[row]];
		uint64_t elf_addr = location->offset;
		if (location->image == listing->image &&
		    (location->compilation ||
		     image_binary_address(listing->annotator->symbolizer, listing->image,
					  location->offset, &elf_addr)))
			array_push(&listing->addresses,
				   (struct sampled_address){elf_addr, location, row});
	}
	array_sort(&listing->addresses, compare_leading_u64);
}

/* A sampled address is sure to start an instruction, which no other address in such code is. */
static void add_loose_pieces(struct image_listing *listing, uint32_t symbol_row)
{
	size_t first = listing->code.pieces.count;
	array_for_each(address, &listing->addresses) {
		if (address->location->symbol != listing->image->unknown_code ||
		    !costs_have_samples(tally_costs(&listing->places->self, address->row),
					listing->annotator->width))
			continue;
		if (listing->code.pieces.count == first ||
		    address->elf_addr > array_last(&listing->code.pieces)->end)
			array_push(&listing->code.pieces,
				   (struct piece){address->elf_addr, 0, address->location->offset,
						  symbol_row, NULL, NULL});
		array_last(&listing->code.pieces)->end = address->elf_addr + LOOSE_CODE_TAIL;
	}
}

static bool has_own_samples(const struct image_listing *listing, const struct compilation *code)
{
	size_t first = array_count_below(&listing->addresses, code->start);
	size_t end = array_count_up_to(&listing->addresses, code->start + code->size - 1);
	for (size_t i = first; i < end && listing->addresses.items; i++)
		if (costs_have_samples(
			    tally_costs(&listing->places->self, listing->addresses.items[i].row),
			    listing->annotator->width))
			return true;
	return false;
}

static void add_compilations(struct image_listing *listing, const struct symbol *symbol,
			     uint32_t symbol_row)
{
	for (const struct compilation *code = symbol->compilations; code; code = code->older) {
		if (!has_own_samples(listing, code))
			continue;
		if (code->code)
			array_push(&listing->code.pieces,
				   (struct piece){code->start, code->start + code->size,
						  code->start, symbol_row, code, NULL});
		else
			notes_add(listing->annotator->symbolizer->notes,
				  "note: some samples in %s are not listed: the archive has no "
				  "machine code for interpreted methods, the JVM's stubs, or code "
				  "whose runtime gave only a name",
				  listing->image->stored.path);
	}
}

static int hottest_first(const void *left, const void *right, void *context)
{
	const struct tally *symbols = context;
	const struct piece *a = left, *b = right;
	int order = costs_compare(tally_costs(symbols, a->symbol_row),
				  tally_costs(symbols, b->symbol_row), symbols->width);
	if (!order && a->compilation)
		order = COMPARE(a->symbol_row, b->symbol_row);
	return order ? order : COMPARE(a->start, b->start);
}

static void collect_pieces(struct image_listing *listing)
{
	struct annotator *annotator = listing->annotator;
	for (uint32_t row = 0; row < annotator->symbols.keys.count; row++) {
		const struct symbol *symbol = symbol_in_row(annotator, row);
		uint64_t start;
		if (symbol->image != listing->image || !is_listed(annotator, row))
			continue;
		if (symbol->compilations)
			add_compilations(listing, symbol, row);
		else if (!symbol->size && listing->image->stored.kind != OPA_IMAGE_JIT)
			add_loose_pieces(listing, row);
		else if (image_binary_address(annotator->symbolizer, listing->image, symbol->start,
					      &start))
			array_push(&listing->code.pieces,
				   (struct piece){start, start + symbol->size, symbol->start, row,
						  NULL, NULL});
	}
	bool is_jit = listing->image->stored.kind == OPA_IMAGE_JIT;
	if (!piece_reader_find_files(&listing->code, annotator->symbolizer))
		notes_add(annotator->symbolizer->notes,
			  "note: some samples in %s are not listed: their code is not in "
			  "the archive or on this machine",
			  listing->image->stored.path);
	if (listing->code.pieces.count > MAX_LISTED_BY_COST && !is_jit)
		array_sort(&listing->code.pieces, compare_leading_u64);
	else
		array_sort_with(&listing->code.pieces, hottest_first, &annotator->symbols);
}

static const char *keep(const struct image_listing *listing, char *text)
{
	return arena_take(&listing->annotator->symbolizer->arena, text);
}

static void add_source_line(struct image_listing *listing, uint64_t offset, struct listing *lines)
{
	struct annotator *annotator = listing->annotator;
	image_find_sources(annotator->symbolizer, listing->image, offset, &listing->frames);
	struct source_position at =
		listing->frames.count ? listing->frames.items[0].at : (struct source_position){0};
	struct source_position last = listing->last_position;
	if (!at.file || !at.line || (at.file == last.file && at.line == last.line))
		return;
	listing->last_position = at;
	struct source *source = sources_get(&annotator->sources, listing->image, at.file);
	bool has_text = annotator_read_source(annotator, source) && at.line <= source->lines.count;
	if (at.file != last.file || !has_text) {
		AUTO_FREE char *path = text_printable(source->path);
		array_push(lines,
			   listed_text(keep(listing, mem_printf("/* %s:%u */", path, at.line))));
	}
	if (has_text)
		array_push(lines, (struct listed_line){.text = source->lines.items[at.line - 1]});
}

static struct cost *summed(const struct image_listing *listing, const struct tally *tally,
			   size_t first, size_t end)
{
	struct cost *sums = first < end ? arena_zeroed(&listing->annotator->symbolizer->arena,
						       tally->width * sizeof(*sums))
					: NULL;
	for (size_t i = first; i < end; i++)
		costs_add(sums, tally_costs(tally, listing->addresses.items[i].row), tally->width);
	return sums;
}

static void add_instructions(struct image_listing *listing, const struct piece *piece,
			     struct listing *lines)
{
	const struct disassembly *code = &listing->code.disassembly;
	size_t next_address = array_count_below(&listing->addresses, piece->start);
	for (size_t i = listing->first_line;
	     i < code->lines.count && code->lines.items[i].elf_addr < piece->end; i++) {
		const struct assembly_line *from = &code->lines.items[i];
		struct listed_line line = listed_text(from->text);
		if (from->is_instruction) {
			uint64_t end = i + 1 < code->lines.count ? MIN(from[1].elf_addr, piece->end)
								 : piece->end;
			size_t end_address =
				MAX(next_address, array_count_up_to(&listing->addresses, end - 1));
			/* JIT code has lines only at sampled addresses, which for a call is its
			 * last byte. */
			uint64_t addr = piece->compilation && next_address < end_address
						? listing->addresses.items[next_address].elf_addr
						: from->elf_addr;
			if (listing->annotator->options->source)
				add_source_line(listing, piece->offset + (addr - piece->start),
						lines);
			line.self =
				summed(listing, &listing->places->self, next_address, end_address);
			line.beneath = summed(listing, &listing->places->beneath, next_address,
					      end_address);
			next_address = end_address;
		}
		array_push(lines, line);
	}
}

static void print_plain(const struct image_listing *listing, const char *text)
{
	struct listed_line line = listed_text(text);
	listing_print_line(listing->annotator, &line);
}

static void print_headings(struct image_listing *listing)
{
	const struct disassembly *code = &listing->code.disassembly;
	size_t first = listing->first_line;
	if (first == code->lines.count)
		return;
	if (!listing->section_heading) {
		print_plain(listing, "");
		print_plain(listing,
			    keep(listing, mem_printf("%s:%s", listing->image->long_name,
						     code->file_format ? code->file_format : "")));
		print_plain(listing, "");
	}
	const char *heading = code->lines.items[first].section_heading;
	if (!listing->section_heading || strcmp(listing->section_heading, heading) != 0) {
		listing->section_heading = keep(listing, mem_strdup(heading));
		print_plain(listing, "");
		print_plain(listing, heading);
	}
	print_plain(listing, "");
}

static struct error *print_piece(struct image_listing *listing, const struct piece *piece,
				 bool *has_loose_label)
{
	struct annotator *annotator = listing->annotator;
	TRY(piece_reader_read(&listing->code, piece, &listing->first_line));
	print_headings(listing);
	struct symbol *symbol = symbol_in_row(annotator, piece->symbol_row);
	AUTO_FREE char *name = text_printable(
		*symbol->raw_name ? symbol->raw_name : symbol_name(annotator->symbolizer, symbol));
	const struct compilation *jit = piece->compilation;
	int digits = jit || piece->file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 16 : 8;
	struct listed_line label =
		listed_text(keep(listing, mem_printf("%0*" PRIx64 " <%s>:", digits,
						     jit ? jit->run_addr : piece->start, name)));
	label.is_label = true;
	bool is_continued = jit && piece != listing->code.pieces.items &&
			    piece[-1].symbol_row == piece->symbol_row;
	if ((symbol->size && !is_continued) || (!symbol->size && !*has_loose_label))
		label.comment = listing_totals_comment(annotator, &piece->symbol_row, 1);
	*has_loose_label |= !symbol->size;
	listing_print_line(annotator, &label);
	AUTO(listing_deinit) struct listing lines = {0};
	listing->last_position = (struct source_position){0};
	add_instructions(listing, piece, &lines);
	listing_print(annotator, &lines);
	return NULL;
}

static struct error *print_pieces(struct image_listing *listing)
{
	bool has_loose_label = false;
	listing_print_banner(listing->annotator);
	array_for_each(piece, &listing->code.pieces)
		TRY(print_piece(listing, piece, &has_loose_label));
	return NULL;
}

static struct error *print_image(struct annotator *annotator, const struct places *places,
				 struct image *image)
{
	const struct opa_image *stored = &image->stored;
	if (stored->kind == OPA_IMAGE_UNSAMPLED)
		return NULL;
	if (stored->kind != OPA_IMAGE_JIT && !image_binary(annotator->symbolizer, image)) {
		const char *cure = stored->kind == OPA_IMAGE_KERNEL
					   ? "--vmlinux=FILE gives it"
					   : "it is not in the archive or on this machine";
		notes_add(annotator->symbolizer->notes,
			  "note: %s is skipped for want of its code: %s", stored->path, cure);
		return NULL;
	}
	AUTO(image_listing_deinit)
	struct image_listing listing = {
		.annotator = annotator,
		.places = places,
		.image = image,
		.code = {.image = image, .arguments = &annotator->options->objdump_arguments}};
	collect_addresses(&listing);
	collect_pieces(&listing);
	const char *directory = annotator->options->output_directory;
	if (!directory)
		return print_pieces(&listing);
	/* Two builds may have had the same path. */
	char build[IDENTITY_TEXT_SIZE] = "";
	array_for_each(other, &annotator->profile->images)
		if (*other != image && strcmp((*other)->stored.path, stored->path) == 0)
			identity_to_hex(&stored->identity, build);
	AUTO_FREE char *path = mem_printf("%s%s%s.asm", stored->path, *build ? "." : "", build);
	AUTO(tree_file_deinit) struct tree_file file = {0};
	TRY(tree_file_create(&file, &annotator->tree, path));
	output_file_copy_of(&file.output, image_original(annotator->symbolizer, image));
	annotator->file = &file.output;
	annotator->last_copied = NULL;
	annotator->out = file.output.stream;
	struct error *error = print_pieces(&listing);
	annotator->file = NULL;
	return tree_file_finish(&file, error);
}

static int hottest_image_first(const void *left, const void *right, void *context)
{
	const struct tally *images = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	int order = costs_compare(tally_costs(images, a), tally_costs(images, b), images->width);
	return order ? order : COMPARE(a, b);
}

struct error *assembly_mode_print(struct annotator *annotator)
{
	AUTO(places_deinit) struct places places;
	places_init(&places, annotator->view, find_address, NULL);
	AUTO(tally_deinit) struct tally images = {.width = annotator->width};
	AUTO(id_list_deinit) struct id_list order = {0};
	for (size_t row = 0; row < annotator->symbols.keys.count; row++)
		if (is_listed(annotator, row))
			tally_add(&images, symbol_in_row(annotator, row)->image->number,
				  tally_costs(&annotator->symbols, row));
	for (uint32_t row = 0; row < images.keys.count; row++)
		array_push(&order, row);
	array_sort_with(&order, hottest_image_first, &images);
	array_for_each(row, &order)
		TRY(print_image(annotator, &places,
				annotator->profile->images.items[images.keys.items[*row]]));
	return NULL;
}
