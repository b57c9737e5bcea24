#include "format/jit/js_name.h"

#include <ctype.h>

#include "format/base/buffer.h"
#include "format/base/text.h"

#define FILE_SCHEME "file:"

enum {
	MAX_DIGITS = 9
};

/* The tiers are ~ ^ + and *, with "o" before for a loop's own code and ' after for a closure's. */
const char *js_name_skip_tier(const char *text)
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

bool js_name_parse(const char *text, struct js_name *ret)
{
	const char *start = js_name_skip_tier(text);
	const char *end = start ? start + strlen(start) : NULL;
	uint32_t last;
	*ret = (struct js_name){.function = start};
	if (!start || !take_last_number(start, &end, &last))
		return false;
	*(take_last_number(start, &end, &ret->line) ? &ret->column : &ret->line) = last;
	const char *space = space_before_script(start, end);
	if (!space)
		return false;
	ret->function_size = (int)(space - start);
	ret->script = space + 1;
	ret->script_size = (int)(end - ret->script);
	return true;
}

char *js_name_canonical(const struct js_name *name)
{
	AUTO_FREE char *column = name->column ? mem_printf(":%u", name->column) : mem_strdup("");
	return mem_printf("JS:%.*s %.*s:%u%s", name->function_size, name->function,
			  name->script_size, name->script, name->line, column);
}

char *js_name_short(const struct js_name *name)
{
	AUTO_FREE char *path = js_script_path(name->script, name->script_size);
	const char *file = text_starts_with(path, "node:") ? path : path_base_name(path);
	const char *stand_in = name->line == 1 && name->column == 1 ? "(top level)" : "(anonymous)";
	return mem_printf("JS:%.*s%s %s", name->function_size, name->function,
			  name->function_size ? "" : stand_in, *file ? file : "[eval]");
}

char *js_script_path(const char *script, int size)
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
