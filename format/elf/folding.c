#include "format/elf/folding.h"

#include "format/base/buffer.h"
#include "format/base/map.h"
#include "format/base/text.h"
#include "format/elf/demangle.h"
#include "format/elf/elf_file.h"
#include "format/elf/symtab.h"

enum {
	MAX_TEXT = 64 << 10,
	MAX_OTHERS = 64 << 10,
};

static bool is_mangled(const char *name)
{
	return text_starts_with(name, "_Z") || text_starts_with(name, "_R");
}

/* Without leading underscores, or a suffix such as ".localalias". The caller frees it. */
static char *source_name(const char *name)
{
	AUTO_FREE char *stem = mem_check(strndup(name, strcspn(name, ".")));
	/* Rust's older mangling has dots inside a name, and ends it with a hash. */
	if (is_mangled(name))
		return demangle(strstr(name, "..") ? name : stem);
	return mem_strdup(stem + strspn(stem, "_"));
}

bool folding_is_plain_alias(const char *name, const char *other)
{
	if (!is_mangled(other) &&
	    (text_starts_with(other, "__") || text_starts_with(other, "_IO_")))
		return true;
	AUTO_FREE char *source = source_name(name);
	AUTO_FREE char *other_source = source_name(other);
	return strcmp(source, other_source) == 0;
}

/* GNU ld cannot fold. lld and mold put constants before code, which shows even after strip. */
static bool linker_can_fold(const struct elf_file *file)
{
	GElf_Shdr header, text;
	if (elf_file_section(file, ".note.gnu.gold-version", &header) ||
	    (elf_file_section(file, ".eh_frame", &header) &&
	     elf_file_section(file, ".text", &text) && header.sh_addr < text.sh_addr))
		return true;
	Elf_Scn *section = elf_file_section(file, ".comment", &header);
	Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
	return data && data->d_buf &&
	       (memmem(data->d_buf, data->d_size, "LLD ", 4) ||
		memmem(data->d_buf, data->d_size, "mold ", 5));
}

/* Nothing in a file marks folding. C++ and Rust have no aliases under other names, but C does. */
static bool is_folded(const struct binary *binary, const struct elf_symbol *own,
		      const struct elf_symbol *other)
{
	const char *name = own->function.name, *other_name = other->function.name;
	if (!other->is_function || !*other_name || folding_is_plain_alias(name, other_name))
		return false;
	if (is_mangled(name) && is_mangled(other_name))
		return true;
	if ((own->is_weak && !is_mangled(name)) || (other->is_weak && !is_mangled(other_name)))
		return false;
	/* GCC folds static functions itself. A library's local names may be hidden aliases. */
	return (own->is_local && other->is_local && binary->role >= ELF_DYNAMIC_PROGRAM) ||
	       linker_can_fold(binary->file);
}

char *folding_list_others(struct binary *binary, uint64_t elf_addr, const char *name)
{
	AUTO(symbol_list_deinit) struct symbol_list aliases = {0};
	symtab_list_aliases(binary_symbols(binary), elf_addr, &aliases);
	const struct elf_symbol *own = NULL;
	array_for_each(alias, &aliases)
		if (!own && strcmp(alias->function.name, name) == 0)
			own = alias;
	if (!own || aliases.count < 2 || !elf_file_is_unchanged(binary->file))
		return NULL;
	AUTO(interner_deinit) struct interner others = {0};
	array_for_each(alias, &aliases)
		if (others.keys.count < MAX_OTHERS && is_folded(binary, own, alias))
			intern_string(&others, alias->function.name);
	struct buffer text = {0};
	array_for_each(other, &others.keys) {
		if (text.count + other->size < MAX_TEXT && !strchr(other->bytes, '\n'))
			buffer_put_text(&text, other->bytes);
		buffer_put_u8(&text, '\n');
	}
	if (text.count)
		buffer_put_u8(&text, 0);
	return (char *)text.items;
}
