#include "format/elf/symtab.h"

#include <sys/param.h>

enum {
	MAX_NESTING = 16,
	/* A compiler's library can have 20 MB of names, of which a recording needs a few hundred
	 * KB. */
	LARGEST_TABLE_READ_WHOLE = 2 << 20,
};

/* Among the names of one address, the lowest rank wins. */
enum {
	RANK_WEAK = 1,
	RANK_LOCAL = 2,
	RANK_NOT_PLAIN = 4,
	RANK_UNSIZED = 8
};

struct symtab_entry {
	uint64_t elf_addr;
	uint32_t size;      /* 0 for an alias, and for a label inside a function */
	uint32_t enclosing; /* one more than the index of the entry to ask next, or 0 */
	uint32_t name_offset;
	uint8_t string_table, rank;
	bool is_indirect;
};

static uint8_t rank_of(const GElf_Sym *symbol)
{
	unsigned binding = GELF_ST_BIND(symbol->st_info);
	/* An indirect function's symbol stands at its resolver, which has a name of its own. */
	bool is_plain = GELF_ST_TYPE(symbol->st_info) == STT_FUNC;
	return (uint8_t)((binding == STB_WEAK ? RANK_WEAK : 0) |
			 (binding == STB_LOCAL ? RANK_LOCAL : 0) | (is_plain ? 0 : RANK_NOT_PLAIN) |
			 (symbol->st_size ? 0 : RANK_UNSIZED));
}

static const char *loaded_name(const struct symtab *symtab, const struct symtab_entry *entry)
{
	const struct string_table *table = &symtab->string_tables.items[entry->string_table];
	const char *name = elf_strptr(table->file->elf, table->section, entry->name_offset);
	return name ? name : "";
}

static size_t length_without_version(const char *name)
{
	return *name ? 1 + strcspn(name + 1, "@") : 0;
}

static const char *name_of(struct symtab *symtab, const struct symtab_entry *entry)
{
	const struct string_table *table = &symtab->string_tables.items[entry->string_table];
	uint64_t key = map_pair(entry->string_table, entry->name_offset);
	char *name = map_get(&symtab->name_by_entry, key).pointer;
	if (name)
		return name;
	AUTO_FREE char *read = NULL;
	if (table->size > LARGEST_TABLE_READ_WHOLE)
		read = elf_file_read_string(table->file, table->file_offset + entry->name_offset,
					    table->file_offset + table->size);
	const char *raw = read ? read : loaded_name(symtab, entry);
	name = arena_copy(&symtab->arena, raw, length_without_version(raw));
	map_put_pointer(&symtab->name_by_entry, key, name);
	return name;
}

static void add_symbol(struct symtab *symtab, Elf *elf, const GElf_Sym *symbol)
{
	unsigned type = GELF_ST_TYPE(symbol->st_info);
	GElf_Shdr section;
	if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) || !symbol->st_name ||
	    symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE ||
	    !gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section) ||
	    !(section.sh_flags & SHF_EXECINSTR) ||
	    symbol->st_value - section.sh_addr >= section.sh_size)
		return;
	uint64_t room = MIN(section.sh_addr + section.sh_size - symbol->st_value, UINT32_MAX);
	const struct symtab_entry entry = {
		.elf_addr = symbol->st_value,
		.size = (uint32_t)(symbol->st_size ? MIN(symbol->st_size, room) : room),
		.name_offset = symbol->st_name,
		.string_table = (uint8_t)(symtab->string_tables.count - 1),
		.rank = rank_of(symbol),
		.is_indirect = type == STT_GNU_IFUNC,
	};
	/* Mapping symbols and the assembler's own labels name no function. */
	if (type == STT_NOTYPE && strchr("$.", *name_of(symtab, &entry)))
		return;
	array_push(&symtab->entries, entry);
	symtab->has_local_symbols |= symbol->st_info == GELF_ST_INFO(STB_LOCAL, STT_FUNC);
}

static void add_table(struct symtab *symtab, const struct elf_file *file, Elf *elf, GElf_Word type)
{
	GElf_Shdr header, strings;
	const char *name;
	Elf_Scn *section = NULL;
	do
		section = elf_next_section(elf, section, &header, &name);
	while (section && header.sh_type != type);
	if (!section || !gelf_getshdr(elf_getscn(elf, header.sh_link), &strings) ||
	    strings.sh_type != SHT_STRTAB)
		return;
	/* Only libelf can read a compressed table. */
	uint64_t size = strings.sh_flags & SHF_COMPRESSED ? 0 : strings.sh_size;
	array_push(&symtab->string_tables,
		   (struct string_table){file, header.sh_link, strings.sh_offset, size});
	if (size > LARGEST_TABLE_READ_WHOLE)
		symtab->reads_on_demand = true;
	else
		elf_strptr(file->elf, header.sh_link, 0);
	if (header.sh_flags & SHF_COMPRESSED)
		elf_compress(section, 0, 0);
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym symbol;
	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		/* In an object file, such as OProfile's .jo, a value counts from its section. */
		if (file->header.e_type == ET_REL &&
		    gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &header))
			symbol.st_value += header.sh_addr;
		/* On 32-bit Arm the lowest bit only says that the code is Thumb. */
		if (file->header.e_machine == EM_ARM)
			symbol.st_value &= ~1ULL;
		add_symbol(symtab, elf, &symbol);
	}
}

void symtab_add_file(struct symtab *symtab, const struct elf_file *file)
{
	/* libelf keeps what it has read until the handle ends, so the symbols get one of their own.
	 */
	Elf *elf = file->memory ? file->elf : elf_begin(file->fd, ELF_C_READ, NULL);
	add_table(symtab, file, elf, SHT_SYMTAB);
	add_table(symtab, file, elf, SHT_DYNSYM);
	if (elf != file->elf)
		elf_end(elf);
}

static int compare_aliases(const void *left, const void *right)
{
	const struct symtab_entry *a = left, *b = right;
	return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(b->size, a->size);
}

static void sort_entries(struct symtab *symtab)
{
	array_sort_by_key(&symtab->entries);
	struct symtab_entry *entries = symtab->entries.items;
	for (size_t first = 0, end = 0; first < symtab->entries.count; first = end) {
		while (end < symtab->entries.count &&
		       entries[end].elf_addr == entries[first].elf_addr)
			end++;
		if (end - first > 1)
			qsort(entries + first, end - first, sizeof(*entries), compare_aliases);
	}
}

/* Searches outwards from an entry. Numbers are indexes plus one, and 0 is none. */
static uint32_t find_holder(const struct symtab *symtab, size_t number, uint64_t elf_addr)
{
	for (int level = 0; number && level < MAX_NESTING; level++) {
		const struct symtab_entry *entry = &symtab->entries.items[number - 1];
		if (elf_addr - entry->elf_addr < entry->size)
			return (uint32_t)number;
		number = entry->enclosing;
	}
	return 0;
}

void symtab_finish(struct symtab *symtab)
{
	sort_entries(symtab);
	struct symtab_entry *previous = NULL;
	for (size_t i = 0; i < symtab->entries.count; i++) {
		struct symtab_entry *entry = &symtab->entries.items[i];
		bool is_alias = previous && previous->elf_addr == entry->elf_addr;
		if (previous && !is_alias && previous->rank & RANK_UNSIZED)
			previous->size =
				(uint32_t)MIN(previous->size, entry->elf_addr - previous->elf_addr);
		entry->enclosing = find_holder(symtab, i, entry->elf_addr);
		if (is_alias || (entry->enclosing && entry->rank & RANK_UNSIZED))
			entry->size = 0;
		else
			previous = entry;
	}
}

void symtab_deinit(struct symtab *symtab)
{
	array_deinit(&symtab->entries);
	array_deinit(&symtab->string_tables);
	map_deinit(&symtab->name_by_entry);
	arena_deinit(&symtab->arena);
}

/* The next entry with the same address, or NULL. */
static const struct symtab_entry *next_alias(const struct symtab *symtab,
					     const struct symtab_entry *entry)
{
	return entry < array_last(&symtab->entries) && entry[1].elf_addr == entry->elf_addr
		       ? entry + 1
		       : NULL;
}

static const struct symtab_entry *first_alias(const struct symtab *symtab, uint64_t elf_addr)
{
	size_t index = array_count_below(&symtab->entries, elf_addr);
	return index < symtab->entries.count && symtab->entries.items[index].elf_addr == elf_addr
		       ? &symtab->entries.items[index]
		       : NULL;
}

static bool is_plainer(const char *name, const char *other)
{
	int order = COMPARE(strspn(name, "_"), strspn(other, "_"));
	if (!order)
		order = COMPARE(strlen(name), strlen(other));
	return *name && (!*other || (order ? order : strcmp(name, other)) < 0);
}

static struct elf_symbol symbol_of(const struct symtab_entry *entry, const char *name)
{
	return (struct elf_symbol){.function = {entry->elf_addr, entry->size, name},
				   .is_unsized = entry->rank & RANK_UNSIZED,
				   .is_local = entry->rank & RANK_LOCAL,
				   .is_weak = entry->rank & RANK_WEAK,
				   .is_function = !(entry->rank & (RANK_NOT_PLAIN | RANK_UNSIZED))};
}

bool symtab_find(struct symtab *symtab, uint64_t elf_addr, struct elf_symbol *ret)
{
	uint32_t number =
		find_holder(symtab, array_count_up_to(&symtab->entries, elf_addr), elf_addr);
	if (!number)
		return false;
	const struct symtab_entry *entry = &symtab->entries.items[number - 1];
	const char *name = name_of(symtab, entry);
	for (const struct symtab_entry *alias = entry;
	     (alias = next_alias(symtab, alias)) && alias->rank == entry->rank;)
		if (is_plainer(name_of(symtab, alias), name))
			name = name_of(symtab, alias);
	*ret = symbol_of(entry, name);
	return true;
}

bool symtab_find_name(const struct symtab *symtab, const char *name, struct elf_function *ret)
{
	const struct symtab_entry *found = NULL;
	array_for_each(entry, &symtab->entries) {
		if (strcmp(loaded_name(symtab, entry), name) != 0)
			continue;
		if (found && found->elf_addr != entry->elf_addr)
			return false;
		found = first_alias(symtab, entry->elf_addr);
	}
	if (found)
		*ret = (struct elf_function){found->elf_addr, found->size, name};
	return found;
}

void symtab_list_aliases(struct symtab *symtab, uint64_t elf_addr, struct symbol_list *ret)
{
	for (const struct symtab_entry *alias = first_alias(symtab, elf_addr); alias;
	     alias = next_alias(symtab, alias))
		array_push(ret, symbol_of(alias, name_of(symtab, alias)));
}

const char *symtab_indirect_name(struct symtab *symtab, uint64_t elf_addr)
{
	const char *name = NULL;
	for (const struct symtab_entry *alias = first_alias(symtab, elf_addr); alias;
	     alias = next_alias(symtab, alias))
		if (alias->is_indirect && (!name || is_plainer(name_of(symtab, alias), name)))
			name = name_of(symtab, alias);
	return name;
}
