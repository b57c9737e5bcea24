#include "tools/query/symbolize/short_name.h"

#include <ctype.h>
#include <string.h>

#include "format/base/memory.h"
#include "format/base/text.h"
#include "tools/query/symbolize/names.h"

/* The length of "operator<<" or the like, whose brackets open nothing; else 0. */
static size_t operator_length(const char *name, const char *at)
{
	size_t length = strlen("operator");
	if (!text_starts_with(at, "operator") || (at > name && !strchr(": ", at[-1])) ||
	    isalnum((unsigned char)at[length]) || at[length] == '_')
		return 0;
	return length + (text_starts_with(at + length, "()") ? 2 : strspn(at + length, "<>=-"));
}

/* The length of words that tell a reader little, if they start here; else 0. */
static size_t filler_length(const char *at)
{
	static const char *const fillers[] = {"(anonymous namespace)::", "decltype ", "[abi:cxx11]",
					      "__cxx11::"};
	for (size_t i = 0; i < COUNT_OF(fillers); i++)
		if (text_starts_with(at, fillers[i]))
			return strlen(fillers[i]);
	return 0;
}

char *cxx_short_name(const char *name)
{
	char *label = mem_strdup(name), *out = label;
	int depth = 0;
	bool is_past_type = false;
	for (const char *in = name; *in && !text_starts_with(in, " [clone ");) {
		size_t length = operator_length(name, in);
		if (length) {
			out = depth ? out : mempcpy(out, in, length);
			is_past_type |= !depth;
			in += length;
		} else if ((length = filler_length(in))) {
			in += length;
		} else if (depth || strchr("<>()", *in)) {
			is_past_type |= !depth && *in == '(' && out > label;
			depth += (*in == '<' || *in == '(') - (*in == '>' || *in == ')');
			in += text_starts_with(in, ") const") ? strlen(") const") : 1;
		} else if (*in == ' ' && !is_past_type) {
			out = label;
			in++;
		} else {
			*out++ = *in++;
		}
	}
	while (out > label && out[-1] == ' ')
		out--;
	*out = 0;
	/* Rust's <Type as Trait>::method has a mangled name of the same kind. */
	if (depth || !*label || *label == ':')
		memcpy(label, name, strlen(name) + 1);
	return label;
}

const char *symbol_short_name(struct symbolizer *symbolizer, const struct symbol *symbol)
{
	const char *name = symbol_plain_name(symbolizer, symbol);
	return name == symbol_name(symbolizer, symbol) && text_starts_with(symbol->raw_name, "_Z")
		       ? arena_take(&symbolizer->arena, cxx_short_name(name))
		       : name;
}
