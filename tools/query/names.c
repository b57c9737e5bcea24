#include "tools/query/names.h"

#include <ctype.h>
#include <inttypes.h>

#include "format/base/text.h"
#include "format/elf/demangle.h"
#include "format/jit/java_name.h"
#include "tools/query/naming.h"

enum {
	MAX_SIMPLIFIED = 16 << 10
};

static bool starts_word(const char *name, const char *at)
{
	return at == name || !(isalnum((unsigned char)at[-1]) || at[-1] == '_' || at[-1] == ':');
}

/* The length of a default template argument with its comma, if one starts here and ends its list.
 */
static size_t default_arguments_length(const char *at)
{
	static const char *const defaults[] = {", std::allocator<", ", std::char_traits<",
					       ", std::less<",      ", std::hash<",
					       ", std::equal_to<",  ", std::default_delete<"};
	for (const char *end = at;;) {
		size_t i = 0;
		while (i < COUNT_OF(defaults) && !text_starts_with(end, defaults[i]))
			i++;
		if (i == COUNT_OF(defaults))
			return end > at && end[*end == ' '] == '>'
				       ? (size_t)(end - at) + (*end == ' ')
				       : 0;
		end += strlen(defaults[i]);
		for (int depth = 1; depth && *end; end++)
			depth += (*end == '<') - (*end == '>');
	}
}

void name_simplify(char *name)
{
	static const char *const namespaces[] = {"std::__cxx11::", "std::__1::", "std::"};
	static const char string[] = "basic_string<char>";
	/* Nested default arguments take quadratic time. */
	if (strlen(name) > MAX_SIMPLIFIED)
		return;
	char *out = name;
	for (const char *in = name; *in;) {
		size_t skipped = *in == ',' ? default_arguments_length(in) : 0;
		for (size_t i = 0; i < COUNT_OF(namespaces) && !skipped; i++)
			if (starts_word(name, out) && text_starts_with(in, namespaces[i]))
				skipped = strlen(namespaces[i]);
		/* The space was there to keep two brackets apart. */
		if (!skipped && text_starts_with(in, " >") && out > name && out[-1] != '>')
			skipped = 1;
		if (skipped) {
			in += skipped;
			continue;
		}
		*out++ = *in++;
		size_t length = strlen(string);
		if ((size_t)(out - name) >= length && memcmp(out - length, string, length) == 0)
			out = mempcpy(out - length, "string", strlen("string"));
	}
	*out = 0;
}

/* NULL unless it is a Java method, and the user wants it demangled. */
static char *format_java(const struct profile *profile, const struct symbol *symbol,
			 enum java_style style)
{
	AUTO_FREE char *name = symbol->image->stored.kind == OPA_IMAGE_JIT &&
					       profile->query->demangling != DEMANGLE_NONE
				       ? java_name(symbol->raw_name, style)
				       : NULL;
	return name ? text_printable(name) : NULL;
}

static char *format_name(const struct profile *profile, const struct symbol *symbol)
{
	const struct image *image = symbol->image;
	if (!*symbol->raw_name && !symbol->size)
		return mem_strdup(image->long_name);
	if (!*symbol->raw_name)
		return mem_printf("[unnamed:%s+0x%" PRIx64 "]", image->name,
				  image_address(image, symbol->start));
	char *java = format_java(profile, symbol, JAVA_DECLARATION);
	if (java)
		return java;
	enum demangling mode = profile->query->demangling;
	AUTO_FREE char *name =
		mode == DEMANGLE_NONE ? mem_strdup(symbol->raw_name) : demangle(symbol->raw_name);
	if (mode == DEMANGLE_SMART)
		name_simplify(name);
	return text_printable(name);
}

const char *symbol_name(struct profile *profile, struct symbol *symbol)
{
	if (!symbol->name)
		symbol->name = arena_take(&profile->arena, format_name(profile, symbol));
	return symbol->name;
}

const char *symbol_plain_name(struct profile *profile, struct symbol *symbol)
{
	if (!symbol->plain_name) {
		char *java = format_java(profile, symbol, JAVA_PLAIN);
		symbol->plain_name =
			java ? arena_take(&profile->arena, java) : symbol_name(profile, symbol);
	}
	return symbol->plain_name;
}

const char *symbol_qualifier(struct profile *profile, struct symbol *symbol)
{
	const char *file = symbol_position(profile, symbol).file;
	return arena_take(
		&profile->arena,
		file ? text_printable(path_base_name(file))
		     : mem_printf("0x%" PRIx64, image_address(symbol->image, symbol->start)));
}

static bool matches_without_parameters(const struct string_list *patterns, const char *name)
{
	const char *end = strrchr(name, ')');
	if (!end)
		return false;
	for (int depth = 1; depth && end > name;) {
		end--;
		depth += (*end == ')') - (*end == '(');
	}
	AUTO_FREE char *bare = mem_check(strndup(name, (size_t)(end - name)));
	return patterns_match(patterns, bare);
}

static bool alias_matches(struct profile *profile, struct symbol *symbol,
			  const struct string_list *patterns)
{
	uint64_t elf_addr;
	if (!symbol->size ||
	    !image_binary_address(profile, symbol->image, symbol->start, &elf_addr))
		return false;
	struct symtab *symtab = image_symbols(profile, symbol->image, elf_addr);
	array_for_each(pattern, patterns)
		if (symtab && symtab_has_alias(symtab, elf_addr, *pattern))
			return true;
	return false;
}

bool symbol_matches(struct profile *profile, struct symbol *symbol,
		    const struct string_list *patterns)
{
	if (!patterns->count)
		return false;
	const char *name = symbol_name(profile, symbol);
	return (*symbol->raw_name && patterns_match(patterns, symbol->raw_name)) ||
	       patterns_match(patterns, name) || matches_without_parameters(patterns, name) ||
	       patterns_match(patterns, symbol_plain_name(profile, symbol)) ||
	       alias_matches(profile, symbol, patterns);
}
