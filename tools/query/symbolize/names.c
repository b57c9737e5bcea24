#include "tools/query/symbolize/names.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/map.h"
#include "format/base/text.h"
#include "format/elf/demangle.h"
#include "format/elf/folding.h"
#include "format/elf/symtab.h"
#include "format/jit/java_name.h"
#include "tools/query/spec/options.h"
#include "tools/query/spec/selection.h"
#include "tools/query/symbolize/script_symbols.h"

enum {
	MAX_SIMPLIFIED = 16 << 10,
	MAX_FOLDED_SHOWN = 2,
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
static char *format_java(struct symbolizer *symbolizer, const struct symbol *symbol,
			 enum java_style style)
{
	AUTO_FREE char *name = symbol->image->stored.kind == OPA_IMAGE_JIT &&
					       symbolizer->query->demangling != DEMANGLE_NONE
				       ? java_name(symbol->raw_name, style)
				       : NULL;
	return name ? text_printable(name) : NULL;
}

static char *format_native(struct symbolizer *symbolizer, const char *raw_name, bool may_be_ada)
{
	enum demangling mode = symbolizer->query->demangling;
	AUTO_FREE char *name = mode == DEMANGLE_NONE ? mem_strdup(raw_name)
			       : may_be_ada          ? demangle_ada(raw_name)
						     : demangle(raw_name);
	if (mode == DEMANGLE_SMART)
		name_simplify(name);
	return text_printable(name);
}

static char *format_name(struct symbolizer *symbolizer, const struct symbol *symbol)
{
	const struct image *image = symbol->image;
	if (!*symbol->raw_name && !symbol->size)
		return mem_strdup(image->long_name);
	if (!*symbol->raw_name)
		return mem_printf("[unnamed:%s+0x%" PRIx64 "]", image->name,
				  image_address(image, symbol->start));
	char *java = format_java(symbolizer, symbol, JAVA_DECLARATION);
	return java ? java
		    : format_native(symbolizer, symbol->raw_name,
				    image->stored.traits & OPA_IMAGE_HAS_ADA);
}

/* Takes a line from what symbol_folded_names() gives. The caller frees it. NULL at the end. */
static char *next_folded_name(const char **rest)
{
	const char *end = strchr(*rest, '\n');
	char *name = end ? mem_check(strndup(*rest, (size_t)(end - *rest))) : NULL;
	*rest = end ? end + 1 : *rest;
	return name;
}

static char *format_folded(struct symbolizer *symbolizer, const char *name, const char *folded)
{
	AUTO(interner_deinit) struct interner others = {0};
	size_t unnamed = 0;
	for (char *raw; (raw = next_folded_name(&folded)); free(raw)) {
		AUTO_FREE char *other = format_native(symbolizer, raw, false);
		if (*raw)
			intern_string(&others, other);
		unnamed += !*raw;
	}
	struct buffer text = {0};
	buffer_put_text(&text, name);
	buffer_put_text(&text, " [folded with ");
	size_t shown = MIN(others.keys.count, MAX_FOLDED_SHOWN);
	for (size_t i = 0; i < shown; i++) {
		buffer_put_text(&text, i ? ", " : "");
		buffer_put_text(&text, others.keys.items[i].bytes);
	}
	size_t rest = others.keys.count + unnamed - shown;
	AUTO_FREE char *end = mem_printf("%s%zu more]", shown ? " and " : "", rest);
	buffer_put_string(&text, rest ? end : "]");
	return (char *)text.items;
}

const char *symbol_name(struct symbolizer *symbolizer, const struct symbol *symbol)
{
	struct symbol_facts *facts = symbol_facts_of(symbolizer, symbol);
	if (facts->name || symbol->short_name)
		return facts->name ? facts->name : symbol->short_name;
	AUTO_FREE char *name = format_name(symbolizer, symbol);
	const char *folded = symbol_folded_names(symbolizer, symbol);
	facts->name =
		*folded ? arena_take(&symbolizer->arena, format_folded(symbolizer, name, folded))
			: arena_strdup(&symbolizer->arena, name);
	return facts->name;
}

const char *symbol_plain_name(struct symbolizer *symbolizer, const struct symbol *symbol)
{
	struct symbol_facts *facts = symbol_facts_of(symbolizer, symbol);
	if (!facts->plain_name) {
		char *java = format_java(symbolizer, symbol, JAVA_PLAIN);
		facts->plain_name = java ? arena_take(&symbolizer->arena, java)
					 : symbol_name(symbolizer, symbol);
	}
	return facts->plain_name;
}

static void link_namesakes(struct symbolizer *symbolizer)
{
	AUTO(interner_deinit) struct interner names = {0};
	AUTO(map_deinit) struct map first_by_name = {0};
	array_for_each(item, &symbolizer->profile->symbols) {
		const struct symbol *symbol = *item;
		struct symbol_facts *facts = symbol_facts_of(symbolizer, symbol);
		facts->next_namesake = symbol;
		if (!symbol->size || !*symbol->raw_name)
			continue;
		const char *name = symbol_name(symbolizer, symbol);
		uint64_t key = map_pair(symbol->image->number, intern(&names, name, strlen(name)));
		struct symbol_facts *first = map_get(&first_by_name, key).pointer;
		if (first) {
			facts->next_namesake = first->next_namesake;
			first->next_namesake = symbol;
		} else {
			map_put_pointer(&first_by_name, key, facts);
		}
	}
}

bool symbol_has_namesake(struct symbolizer *symbolizer, const struct symbol *symbol)
{
	const struct symbol_facts *facts = symbol_facts_of(symbolizer, symbol);
	if (!facts->next_namesake)
		link_namesakes(symbolizer);
	return facts->next_namesake != symbol;
}

/* The fewest last parts of the path that the other does not end in as well. */
static const char *telling_end(const char *path, const char *other)
{
	const char *end = path_base_name(path);
	while (end > path && text_ends_with(other, end - 1))
		for (end--; end > path && end[-1] != '/';)
			end--;
	return end;
}

const char *symbol_qualifier(struct symbolizer *symbolizer, const struct symbol *symbol)
{
	enum {
		MAX_COMPARED = 1000
	};
	const char *file = symbol_position(symbolizer, symbol).file;
	const char *shown = file ? path_base_name(file) : NULL;
	const struct symbol *other = symbol_has_namesake(symbolizer, symbol)
					     ? symbol_facts_of(symbolizer, symbol)->next_namesake
					     : symbol;
	for (int i = 0; shown && other != symbol && i < MAX_COMPARED;
	     i++, other = symbol_facts_of(symbolizer, other)->next_namesake) {
		const char *other_file = symbol_position(symbolizer, other).file;
		if (other_file && strcmp(file, other_file) != 0)
			shown = MIN(shown, telling_end(file, other_file));
		/* A destructor's variants, or the instances of a generic function in Rust. */
		else if (other_file && strcmp(symbol->raw_name, other->raw_name) != 0)
			shown = NULL;
	}
	return arena_take(
		&symbolizer->arena,
		shown ? text_printable(shown)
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

static bool native_name_matches(struct symbolizer *symbolizer, const char *raw_name,
				const struct string_list *patterns)
{
	AUTO_FREE char *name = format_native(symbolizer, raw_name, false);
	return patterns_match(patterns, raw_name) || patterns_match(patterns, name) ||
	       matches_without_parameters(patterns, name);
}

/* Globs pass over plain aliases, or "__*" would mean most of libc. */
static bool alias_matches(struct symbolizer *symbolizer, const struct symbol *symbol,
			  const struct string_list *patterns)
{
	uint64_t elf_addr;
	if (!symbol->size ||
	    !image_binary_address(symbolizer, symbol->image, symbol->start, &elf_addr))
		return false;
	struct symtab *symtab = image_symbols(symbolizer, symbol->image, elf_addr);
	AUTO(symbol_list_deinit) struct symbol_list aliases = {0};
	if (symtab)
		symtab_list_aliases(symtab, elf_addr, &aliases);
	array_for_each(alias, &aliases) {
		const char *raw_name = alias->function.name;
		array_for_each(pattern, patterns)
			if (strcmp(*pattern, raw_name) == 0)
				return true;
		if ((raw_name[0] != '_' || strchr("ZR", raw_name[1])) &&
		    !folding_is_plain_alias(symbol->raw_name, raw_name) &&
		    native_name_matches(symbolizer, raw_name, patterns))
			return true;
	}
	return false;
}

static bool folded_name_matches(struct symbolizer *symbolizer, const struct symbol *symbol,
				const struct string_list *patterns)
{
	const char *folded = symbol_folded_names(symbolizer, symbol);
	bool matches = *folded && native_name_matches(symbolizer, symbol->raw_name, patterns);
	for (char *raw; !matches && (raw = next_folded_name(&folded)); free(raw))
		matches = *raw && native_name_matches(symbolizer, raw, patterns);
	return matches;
}

bool symbol_matches(struct symbolizer *symbolizer, const struct symbol *symbol,
		    const struct string_list *patterns)
{
	if (!patterns->count)
		return false;
	const char *name = symbol_name(symbolizer, symbol);
	return (*symbol->raw_name && patterns_match(patterns, symbol->raw_name)) ||
	       patterns_match(patterns, name) || matches_without_parameters(patterns, name) ||
	       patterns_match(patterns, symbol_plain_name(symbolizer, symbol)) ||
	       script_symbol_matches(symbol, patterns) ||
	       folded_name_matches(symbolizer, symbol, patterns) ||
	       alias_matches(symbolizer, symbol, patterns);
}
