#include "format/elf/excerpt_elf.h"

#include <sys/param.h>

#include "format/base/buffer.h"
#include "format/base/identity.h"

/* objdump starts afresh at each symbol. Our symbol tables skip one that starts with a dot. */
#define PLACEHOLDER ".code"

struct kept_section {
	uint64_t elf_addr;
	GElf_Shdr header;
	const char *name;
};

struct kept_symbol {
	uint64_t elf_addr; /* without the Thumb bit */
	GElf_Sym symbol;
	const char *name;
};

struct symbol_list {
	ARRAY_FIELDS(struct kept_symbol);
};

struct maker {
	struct excerpt *excerpt;
	const struct excerpt_wishes *wishes;
	const struct elf_file *model;
	ARRAY(struct wanted_stretch) extents; /* the stretches, joined where they overlap */
	ARRAY(struct kept_section) sections;
	struct symbol_list symbols, mapping_symbols;
	struct buffer strings;
};

void excerpt_wishes_deinit(struct excerpt_wishes *wishes)
{
	array_deinit(&wishes->files);
	array_deinit(&wishes->stretches);
	interner_deinit(&wishes->names);
}

static void maker_deinit(struct maker *maker)
{
	array_deinit(&maker->extents);
	array_deinit(&maker->sections);
	array_deinit(&maker->symbols);
	array_deinit(&maker->mapping_symbols);
	array_deinit(&maker->strings);
}

static void find_extents_and_sections(struct maker *maker)
{
	array_for_each(stretch, &maker->wishes->stretches) {
		struct wanted_stretch *last =
			maker->extents.count ? array_last(&maker->extents) : NULL;
		if (last && stretch->start <= last->end)
			last->end = MAX(last->end, stretch->end);
		else
			array_push(&maker->extents, *stretch);
	}
	GElf_Shdr header;
	const char *name;
	for (Elf_Scn *section = NULL;
	     (section = elf_next_section(maker->model->elf, section, &header, &name));)
		if (header.sh_flags & SHF_EXECINSTR && header.sh_type == SHT_PROGBITS &&
		    header.sh_offset <= maker->model->size &&
		    header.sh_size <= maker->model->size - header.sh_offset &&
		    maker->sections.count < SHN_LORESERVE - 3)
			array_push(&maker->sections,
				   (struct kept_section){header.sh_addr, header, name});
	array_sort(&maker->sections, compare_leading_u64);
}

/* Its number in the new file, or 0. */
static size_t section_at(const struct maker *maker, uint64_t elf_addr)
{
	size_t number = array_count_up_to(&maker->sections, elf_addr);
	const GElf_Shdr *header = number ? &maker->sections.items[number - 1].header : NULL;
	return header && elf_addr - header->sh_addr < header->sh_size ? number : 0;
}

static bool is_wanted(const struct maker *maker, const struct kept_symbol *symbol)
{
	size_t before = array_count_up_to(&maker->extents, symbol->elf_addr);
	uint32_t number;
	return (before && symbol->elf_addr < maker->extents.items[before - 1].end) ||
	       interner_find(&maker->wishes->names, symbol->name, strlen(symbol->name), &number);
}

static void take_symbols(struct maker *maker, Elf *elf, Elf_Scn *table, size_t strings)
{
	Elf_Data *data = elf_getdata(table, NULL);
	uint64_t thumb_bit = maker->model->header.e_machine == EM_ARM ? 1 : 0;
	struct kept_symbol kept;
	GElf_Shdr section;
	for (int i = 0; data && gelf_getsym(data, i, &kept.symbol); i++) {
		unsigned type = GELF_ST_TYPE(kept.symbol.st_info);
		kept.name = elf_strptr(elf, strings, kept.symbol.st_name);
		kept.elf_addr = kept.symbol.st_value & ~thumb_bit;
		if (!kept.name || !*kept.name || kept.symbol.st_shndx == SHN_UNDEF ||
		    kept.symbol.st_shndx >= SHN_LORESERVE || type == STT_SECTION ||
		    !gelf_getshdr(elf_getscn(elf, kept.symbol.st_shndx), &section) ||
		    !(section.sh_flags & SHF_EXECINSTR) || !section_at(maker, kept.elf_addr))
			continue;
		if (is_wanted(maker, &kept))
			array_push(&maker->symbols, kept);
		if (*kept.name == '$' && type == STT_NOTYPE)
			array_push(&maker->mapping_symbols, kept);
	}
}

static int compare_symbols(const void *left, const void *right)
{
	const struct kept_symbol *a = left, *b = right;
	return a->elf_addr != b->elf_addr ? COMPARE(a->elf_addr, b->elf_addr)
					  : strcmp(a->name, b->name);
}

static int locals_first(const void *left, const void *right)
{
	const struct kept_symbol *a = left, *b = right;
	int order = COMPARE(GELF_ST_BIND(a->symbol.st_info) != STB_LOCAL,
			    GELF_ST_BIND(b->symbol.st_info) != STB_LOCAL);
	return order ? order : compare_symbols(a, b);
}

static void collect_symbols(struct maker *maker)
{
	array_for_each(file, &maker->wishes->files) {
		GElf_Shdr header;
		const char *name;
		for (Elf_Scn *section = NULL;
		     (section = elf_next_section((*file)->elf, section, &header, &name));)
			if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
				take_symbols(maker, (*file)->elf, section, header.sh_link);
	}
	array_sort(&maker->mapping_symbols, compare_symbols);
	array_sort(&maker->symbols, compare_symbols);
	const size_t real_count = maker->symbols.count;
	array_for_each(stretch, &maker->wishes->stretches) {
		if (!stretch->file || !section_at(maker, stretch->start))
			continue;
		struct kept_symbol start = {
			stretch->start, {.st_value = stretch->start}, PLACEHOLDER};
		size_t before = sorted_count_up_to(maker->symbols.items, real_count, sizeof(start),
						   start.elf_addr);
		if (!before || maker->symbols.items[before - 1].elf_addr != start.elf_addr)
			array_push(&maker->symbols, start);
		/* On Arm, the last of these says whether what follows is data, Thumb or not. */
		before = array_count_up_to(&maker->mapping_symbols, start.elf_addr);
		if (!before)
			continue;
		start.name = maker->mapping_symbols.items[before - 1].name;
		array_push(&maker->symbols, start);
	}
	/* gprof takes a function to end where the next one starts. */
	if (maker->sections.count) {
		const GElf_Shdr *last = &array_last(&maker->sections)->header;
		const GElf_Sym end = {.st_value = last->sh_addr + last->sh_size,
				      .st_info = GELF_ST_INFO(STB_GLOBAL, STT_NOTYPE)};
		array_push(&maker->symbols,
			   (struct kept_symbol){end.st_value - 1, end, PLACEHOLDER});
	}
	array_sort(&maker->symbols, locals_first);
}

static bool is_wide(const struct maker *maker)
{
	return maker->model->header.e_ident[EI_CLASS] == ELFCLASS64;
}

/* Each letter of `sizes` is a field's size in bytes, or w for that of an address. */
static void put_fields(const struct maker *maker, struct buffer *out, const char *sizes,
		       const uint64_t *values)
{
	bool is_big_endian = maker->model->header.e_ident[EI_DATA] == ELFDATA2MSB;
	for (; *sizes; sizes++, values++) {
		size_t size = *sizes == 'w' ? (is_wide(maker) ? 8 : 4) : (size_t)(*sizes - '0');
		for (size_t i = 0; i < size; i++)
			buffer_put_u8(out,
				      (uint8_t)(*values >> 8 * (is_big_endian ? size - 1 - i : i)));
	}
}

#define PUT(maker, out, sizes, ...) put_fields(maker, out, sizes, (const uint64_t[]){__VA_ARGS__})

static uint64_t put_string(struct maker *maker, const char *text)
{
	size_t offset = maker->strings.count;
	buffer_put_string(&maker->strings, text);
	return offset;
}

static size_t size_of(const struct maker *maker, Elf_Type type)
{
	return gelf_fsize(maker->model->elf, type, 1, EV_CURRENT);
}

/* Returns the number of local ones, with the null symbol. */
static uint64_t put_symbols(struct maker *maker, struct buffer *out)
{
	uint64_t locals = 1;
	PUT(maker, out, "44ww", 0, 0, 0, 0);
	array_for_each(kept, &maker->symbols) {
		if (kept != maker->symbols.items && compare_symbols(kept - 1, kept) == 0)
			continue;
		const GElf_Sym *symbol = &kept->symbol;
		uint64_t name = put_string(maker, kept->name);
		uint64_t section = section_at(maker, kept->elf_addr);
		if (is_wide(maker))
			PUT(maker, out, "411288", name, symbol->st_info, symbol->st_other, section,
			    symbol->st_value, symbol->st_size);
		else
			PUT(maker, out, "444112", name, symbol->st_value, symbol->st_size,
			    symbol->st_info, symbol->st_other, section);
		locals += GELF_ST_BIND(symbol->st_info) == STB_LOCAL;
	}
	return locals;
}

/* The section table, the symbols and the strings. */
static void put_tables(struct maker *maker, uint64_t file_offset, struct buffer *out)
{
	const char *const section_fields = "44wwww44ww";
	AUTO(buffer_deinit) struct buffer symbols = {0};
	PUT(maker, out, section_fields, put_string(maker, ""), 0, 0, 0, 0, 0, 0, 0, 0, 0);
	array_for_each(section, &maker->sections)
		PUT(maker, out, section_fields, put_string(maker, section->name), SHT_PROGBITS,
		    SHF_ALLOC | SHF_EXECINSTR, section->elf_addr, section->header.sh_offset,
		    section->header.sh_size, 0, 0, 1, 0);
	uint64_t locals = put_symbols(maker, &symbols);
	GElf_Shdr unused;
	bool was_stripped = !elf_file_section(maker->model, ".symtab", &unused);
	uint64_t symbols_name = put_string(maker, was_stripped ? ".names" : ".symtab");
	uint64_t strings_name = put_string(maker, ".strtab");
	uint64_t symbols_offset = file_offset + out->count + 2 * size_of(maker, ELF_T_SHDR);
	PUT(maker, out, section_fields, symbols_name, SHT_SYMTAB, 0, 0, symbols_offset,
	    symbols.count, maker->sections.count + 2, locals, 1, size_of(maker, ELF_T_SYM));
	PUT(maker, out, section_fields, strings_name, SHT_STRTAB, 0, 0,
	    symbols_offset + symbols.count, maker->strings.count, 0, 0, 1, 0);
	buffer_put_bytes(out, symbols.items, symbols.count);
	buffer_put_bytes(out, maker->strings.items, maker->strings.count);
}

static void put_headers(const struct maker *maker, uint64_t tables_offset, struct buffer *out)
{
	const GElf_Ehdr *header = &maker->model->header;
	struct code_layout layout = maker->model->layout;
	size_t header_size = size_of(maker, ELF_T_EHDR);
	buffer_put_bytes(out, header->e_ident, EI_NIDENT);
	PUT(maker, out, "224www4222222", header->e_type, header->e_machine, EV_CURRENT,
	    header->e_entry, header_size, tables_offset, header->e_flags, header_size,
	    size_of(maker, ELF_T_PHDR), layout.count, size_of(maker, ELF_T_SHDR),
	    maker->sections.count + 3, maker->sections.count + 2);
	for (const struct code_range *range = layout.ranges; range < layout.ranges + layout.count;
	     range++) {
		if (is_wide(maker))
			PUT(maker, out, "44888888", PT_LOAD, PF_R | PF_X, range->file_offset,
			    range->elf_addr, range->elf_addr, range->size, range->size, 1);
		else
			PUT(maker, out, "44444444", PT_LOAD, range->file_offset, range->elf_addr,
			    range->elf_addr, range->size, range->size, PF_R | PF_X, 1);
	}
}

/* Pieces that touch are joined, so that one holds any function that the excerpt has. */
static void add_piece(struct excerpt *excerpt, struct buffer *all, uint64_t file_offset,
		      const struct buffer *bytes)
{
	struct excerpt_piece *last = excerpt->pieces.count ? array_last(&excerpt->pieces) : NULL;
	uint64_t end = last ? last->file_offset + last->size : 0;
	if (file_offset + bytes->count <= end || (last && file_offset < last->file_offset))
		return;
	size_t known = file_offset < end ? (size_t)(end - file_offset) : 0;
	buffer_put_bytes(all, bytes->items + known, bytes->count - known);
	if (last && file_offset <= end)
		last->size += bytes->count - known;
	else
		array_push(&excerpt->pieces,
			   (struct excerpt_piece){file_offset, bytes->count, NULL});
}

static void add_code(const struct maker *maker, struct buffer *all)
{
	AUTO(buffer_deinit) struct buffer code = {0};
	struct code_layout layout = maker->model->layout;
	array_for_each(stretch, &maker->wishes->stretches) {
		uint64_t file_offset;
		if (!stretch->file || !code_layout_to_offset(layout, stretch->start, &file_offset))
			continue;
		size_t size = (size_t)(code_layout_clip(layout, stretch->start, stretch->end) -
				       stretch->start);
		code.count = 0;
		array_reserve(&code, size);
		code.count = size;
		if (elf_file_read(stretch->file, file_offset, code.items, size))
			add_piece(maker->excerpt, all, file_offset, &code);
	}
}

static uint64_t offset_past_code(const struct maker *maker)
{
	uint64_t end = sizeof(Elf64_Ehdr) + CODE_RANGES_MAX * sizeof(Elf64_Phdr);
	for (size_t i = 0; i < maker->model->layout.count; i++) {
		const struct code_range *range = &maker->model->layout.ranges[i];
		end = MAX(end, MIN(range->file_offset + range->size, maker->model->size));
	}
	array_for_each(section, &maker->sections)
		end = MAX(end, section->header.sh_offset + section->header.sh_size);
	return roundup(end + 1, sizeof(uint64_t));
}

void excerpt_make_elf(struct excerpt *excerpt, struct excerpt_wishes *wishes)
{
	array_sort(&wishes->stretches, compare_leading_u64);
	AUTO(maker_deinit)
	struct maker maker = {
		.excerpt = excerpt, .wishes = wishes, .model = wishes->files.items[0]};
	find_extents_and_sections(&maker);
	collect_symbols(&maker);
	uint64_t tables_offset = offset_past_code(&maker);
	AUTO(buffer_deinit) struct buffer all = {0};
	AUTO(buffer_deinit) struct buffer part = {0};
	put_headers(&maker, tables_offset, &part);
	add_piece(excerpt, &all, 0, &part);
	add_code(&maker, &all);
	part.count = 0;
	put_tables(&maker, tables_offset, &part);
	add_piece(excerpt, &all, tables_offset, &part);
	const uint8_t *next = arena_copy(&excerpt->arena, all.items, all.count);
	array_for_each(piece, &excerpt->pieces) {
		piece->bytes = next;
		next += piece->size;
	}
}
