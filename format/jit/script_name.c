#include "format/jit/script_name.h"

#include <ctype.h>

#include "format/base/buffer.h"
#include "format/base/text.h"

#define FILE_SCHEME "file:"
#define PYTHON_TAG "Py:"

enum {
	MAX_DIGITS = 9
};

/* The tiers are ~ ^ + and *, with "o" before for a loop's own code and ' after for a closure's. */
const char *script_name_skip_tier(const char *text)
{
	static const char *const tags[] = {
		"JS:", "LazyCompile:", "Function:", "Eval:", "Script:", "InterpretedFunction:"};
	for (size_t i = 0; i < COUNT_OF(tags); i++) {
		if (!text_starts_with(text, tags[i]))
			continue;
		const char *rest = text + strlen(tags[i]);
		const char *tier = rest + (*rest == 'o');
		return *tier && strchr("~^+*", *tier) ? tier + 1 + (tier[1] == '\'') : rest;
	}
	return NULL;
}

/* Takes ":NUMBER" off the end. */
static bool take_last_number(const char *start, const char **end, uint32_t *ret)
{
	const char *digits = *end;
	while (digits > start && isdigit((unsigned char)digits[-1]))
		digits--;
	if (digits == *end || *end - digits > MAX_DIGITS || digits == start || digits[-1] != ':')
		return false;
	*ret = (uint32_t)strtoul(digits, NULL, 10);
	*end = digits - 1;
	return true;
}

/* Both the name and the script may hold spaces, but most scripts start at the root. */
static const char *space_before_script(const char *start, const char *end)
{
	for (const char *c = end; c-- > start;)
		if (*c == ' ' && (c[1] == '/' || text_starts_with(c + 1, FILE_SCHEME)))
			return c;
	return memrchr(start, ' ', (size_t)(end - start));
}

/* The only spaces in a Python name are inside brackets, as in "<generic parameters of f>". */
static const char *space_after_python_name(const char *c, const char *end)
{
	for (int depth = 0; c < end; c++) {
		depth += (*c == '<') - (*c == '>');
		if (*c == ' ' && depth <= 0)
			return c;
	}
	return NULL;
}

bool script_name_parse(const char *text, struct script_name *ret)
{
	bool is_python = text_starts_with(text, PYTHON_TAG);
	const char *start = is_python ? text + strlen(PYTHON_TAG) : script_name_skip_tier(text);
	const char *end = start ? start + strlen(start) : NULL;
	uint32_t last;
	*ret = (struct script_name){.function = start, .is_python = is_python};
	if (!start || !take_last_number(start, &end, &last))
		return false;
	*(!is_python && take_last_number(start, &end, &ret->line) ? &ret->column : &ret->line) =
		last;
	const char *space = (is_python ? space_after_python_name : space_before_script)(start, end);
	if (!space)
		return false;
	ret->function_size = (int)(space - start);
	ret->script = space + 1;
	ret->script_size = (int)(end - ret->script);
	return true;
}

char *script_name_canonical(const struct script_name *name)
{
	AUTO_FREE char *column = name->column ? mem_printf(":%u", name->column) : mem_strdup("");
	return mem_printf("%s%.*s %.*s:%u%s",
			  name->is_python ? PYTHON_TAG : "JS:", name->function_size, name->function,
			  name->script_size, name->script, name->line, column);
}

char *script_name_for_python(const char *function, const char *file, uint32_t line)
{
	return mem_printf(PYTHON_TAG "%s %s:%u", function, file, line);
}

static char *print_python(const struct script_name *name, const char *path,
			  enum script_detail detail)
{
	const char *file = detail == DETAIL_DIRECTORY ? path : path_base_name(path);
	/* These stand for their package. */
	if (file > path && text_starts_with(file, "__") && text_ends_with(file, "__.py"))
		for (file--; file > path && file[-1] != '/';)
			file--;
	AUTO_FREE char *line =
		detail == DETAIL_FILE ? mem_strdup("") : mem_printf(":%u", name->line);
	return mem_printf("%.*s (%s%s)", name->function_size, name->function, file, line);
}

char *script_name_printed(const struct script_name *name, enum script_detail detail)
{
	AUTO_FREE char *path = script_path(name->script, name->script_size);
	if (name->is_python)
		return print_python(name, path, detail);
	if (detail == DETAIL_DIRECTORY)
		return script_name_canonical(name);
	const char *file = text_starts_with(path, "node:") ? path : path_base_name(path);
	const char *stand_in = name->line == 1 && name->column == 1 ? "(top level)" : "(anonymous)";
	AUTO_FREE char *position = detail == DETAIL_COLUMN
					   ? mem_printf(":%u:%u", name->line, name->column)
				   : detail == DETAIL_LINE ? mem_printf(":%u", name->line)
							   : mem_strdup("");
	return mem_printf("JS:%.*s%s %s%s", name->function_size, name->function,
			  name->function_size ? "" : stand_in, *file ? file : "[eval]", position);
}

char *script_path(const char *script, int size)
{
	char *path = mem_printf("%.*s", size, script);
	if (!text_starts_with(path, FILE_SCHEME))
		return path;
	const char *in = path + strlen(FILE_SCHEME);
	/* Redacting leaves no slashes. */
	in += text_starts_with(in, "///") ? 2 : 0;
	char *out = path;
	for (; *in; out++) {
		bool is_escape = in[0] == '%' && isxdigit((unsigned char)in[1]) &&
				 isxdigit((unsigned char)in[2]);
		if (is_escape)
			*out = (char)strtoul((char[]){in[1], in[2], 0}, NULL, 16);
		else
			*out = *in;
		in += is_escape ? 3 : 1;
	}
	*out = 0;
	return path;
}
