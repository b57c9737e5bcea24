#include "format/jit/java_name.h"

#include <stdbool.h>

#include "format/base/buffer.h"
#include "format/base/memory.h"

static void put_text(struct buffer *out, const char *text)
{
	buffer_put_bytes(out, text, strlen(text));
}

/* Returns what follows the type, or NULL. */
static const char *put_type(struct buffer *out, const char *type)
{
	static const char letters[] = "BCDFIJSZV";
	static const char *const primitives[] = {"byte", "char",  "double",  "float", "int",
						 "long", "short", "boolean", "void"};
	size_t dimensions = strspn(type, "[");
	type += dimensions;
	const char *letter = *type ? strchr(letters, *type) : NULL;
	const char *last = *type == 'L' ? strchr(type, ';') : NULL;
	if (!letter && !last)
		return NULL;
	if (letter)
		put_text(out, primitives[letter - letters]);
	/* A hidden class has a dot before its suffix, where Class.getName() has a slash. */
	for (const char *c = type + 1; last && c < last; c++)
		buffer_put_u8(out, (uint8_t)(*c == '/' ? '.' : *c == '.' ? '/' : *c));
	while (dimensions--)
		put_text(out, "[]");
	return (last ? last : type) + 1;
}

char *java_name(const char *raw, enum java_style style)
{
	AUTO(buffer_deinit) struct buffer name = {0};
	const char *method = raw[0] == 'L' ? put_type(&name, raw) : NULL;
	const char *next = method ? strchr(method, '(') : NULL;
	if (!next || next == method)
		return NULL;
	buffer_put_u8(&name, '.');
	buffer_put_bytes(&name, method, (size_t)(next - method));
	size_t plain_size = name.count;
	buffer_put_u8(&name, '(');
	for (next++; next && *next != ')';) {
		put_text(&name, name.count > plain_size + 1 ? ", " : "");
		next = put_type(&name, next);
	}
	buffer_put_u8(&name, ')');

	AUTO(buffer_deinit) struct buffer result = {0};
	next = next ? put_type(&result, next + 1) : NULL;
	if (!next || *next)
		return NULL;
	if (style == JAVA_PLAIN)
		return mem_printf("%.*s", (int)plain_size, (const char *)name.items);
	return mem_printf("%.*s %.*s", (int)result.count, (const char *)result.items,
			  (int)name.count, (const char *)name.items);
}
