#include "format/elf/symtab.h"

#include <string.h>
#include <sys/param.h>

enum {
	MAX_NESTING = 16
};

static uint8_t rank_of(const GElf_Sym *symbol)
{
	unsigned binding = GELF_ST_BIND(symbol->st_info);
	unsigned by_binding = binding == STB_LOCAL ? 2 : binding == STB_WEAK;
	/* An indirect function's symbol stands at its resolver, which has a name of its own. */
	bool is_plain_function = GELF_ST_TYPE(symbol->st_info) == STT_FUNC;
	return (uint8_t)((symbol->st_size ? 0U : 8U) + (is_plain_function ? 0U : 4U) + by_binding);
}

static void add_symbol(struct symtab *symtab, const struct elf_file *file, size_t names,
		       const GElf_Sym *symbol)
{
	unsigned type = GELF_ST_TYPE(symbol->st_info);
	GElf_Shdr section;
	if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
	    symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE ||
	    !gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &section) ||
	    !(section.sh_flags & SHF_EXECINSTR) ||
	    symbol->st_value - section.sh_addr >= section.sh_size)
		return;
	const char *name = elf_strptr(file->elf, names, symbol->st_name);
	/* Mapping symbols and the assembler's own labels name no function. */
	if (!name || !*name || (type == STT_NOTYPE && (*name == '$' || *name == '.')))
		return;
	const char *version = strchr(name + 1, '@');
	if (version)
		name = arena_copy(&symtab->arena, name, (size_t)(version - name));
	uint64_t room = section.sh_addr + section.sh_size - symbol->st_value;
	array_push(&symtab->symbols,
		   (struct elf_symbol){
			   .function = {symbol->st_value,
					symbol->st_size ? MIN(symbol->st_size, room) : room, name},
			   .rank = rank_of(symbol),
			   .is_unsized = !symbol->st_size,
			   .is_indirect = type == STT_GNU_IFUNC,
			   .is_local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL,
		   });
}

void symtab_add_file(struct symtab *symtab, const struct elf_file *file)
{
	GElf_Shdr header;
	const char *name;
	for (Elf_Scn *section = NULL;
	     (section = elf_next_section(file->elf, section, &header, &name));) {
		if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM)
			continue;
		Elf_Data *data = elf_getdata(section, NULL);
		GElf_Sym symbol;
		for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
			add_symbol(symtab, file, header.sh_link, &symbol);
			symtab->has_local_symbols |=
				symbol.st_info == GELF_ST_INFO(STB_LOCAL, STT_FUNC);
		}
	}
}

static int compare_symbols(const void *left, const void *right)
{
	const struct elf_symbol *a = left, *b = right;
	if (a->function.elf_addr != b->function.elf_addr)
		return COMPARE(a->function.elf_addr, b->function.elf_addr);
	if (a->rank != b->rank)
		return COMPARE(a->rank, b->rank);
	const char *name_a = a->function.name, *name_b = b->function.name;
	int order = COMPARE(strspn(name_a, "_"), strspn(name_b, "_"));
	if (!order)
		order = COMPARE(strlen(name_a), strlen(name_b));
	return order ? order : strcmp(name_a, name_b);
}

/* Searches outwards from the symbol whose index is `number` - 1. */
static const struct elf_symbol *find_holder(const struct symtab *symtab, size_t number,
					    uint64_t elf_addr)
{
	for (int level = 0; number && level < MAX_NESTING; level++) {
		const struct elf_symbol *symbol = &symtab->symbols.items[number - 1];
		if (elf_addr - symbol->function.elf_addr < symbol->function.size)
			return symbol;
		number = symbol->enclosing;
	}
	return NULL;
}

void symtab_finish(struct symtab *symtab)
{
	array_sort(&symtab->symbols, compare_symbols);
	struct elf_symbol *symbols = symtab->symbols.items;
	size_t kept = 0;
	for (size_t i = 0; i < symtab->symbols.count; i++) {
		struct elf_symbol symbol = symbols[i];
		struct elf_symbol *previous = kept ? &symbols[kept - 1] : NULL;
		if (previous && previous->function.elf_addr == symbol.function.elf_addr) {
			if (strcmp(previous->function.name, symbol.function.name) != 0)
				array_push(&symtab->aliases, symbol);
			continue;
		}
		if (previous && previous->is_unsized)
			previous->function.size =
				MIN(previous->function.size,
				    symbol.function.elf_addr - previous->function.elf_addr);
		const struct elf_symbol *holder =
			find_holder(symtab, kept, symbol.function.elf_addr);
		if (holder && symbol.is_unsized)
			continue;
		symbol.enclosing = holder ? (uint32_t)(holder - symbols) + 1 : 0;
		symbols[kept++] = symbol;
	}
	symtab->symbols.count = kept;
}

void symtab_deinit(struct symtab *symtab)
{
	array_deinit(&symtab->symbols);
	array_deinit(&symtab->aliases);
	arena_deinit(&symtab->arena);
}

const struct elf_symbol *symtab_find(const struct symtab *symtab, uint64_t elf_addr)
{
	return find_holder(symtab, array_count_up_to(&symtab->symbols, elf_addr), elf_addr);
}

size_t symtab_aliases(const struct symtab *symtab, uint64_t elf_addr,
		      const struct elf_symbol **first_ret)
{
	size_t first = elf_addr ? array_count_up_to(&symtab->aliases, elf_addr - 1) : 0;
	size_t count = array_count_up_to(&symtab->aliases, elf_addr) - first;
	*first_ret = count ? &symtab->aliases.items[first] : NULL;
	return count;
}

const char *symtab_indirect_name(const struct symtab *symtab, uint64_t elf_addr)
{
	const struct elf_symbol *symbol = symtab_find(symtab, elf_addr);
	if (symbol && symbol->is_indirect && symbol->function.elf_addr == elf_addr)
		return symbol->function.name;
	for (size_t left = symtab_aliases(symtab, elf_addr, &symbol); left; left--, symbol++)
		if (symbol->is_indirect)
			return symbol->function.name;
	return NULL;
}
