#include "format/jit/java_name.h"

#include <stdbool.h>

#include "format/base/buffer.h"
#include "format/base/memory.h"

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
		buffer_put_text(out, primitives[letter - letters]);
	for (const char *c = type + 1; last && c < last; c++)
		buffer_put_u8(out, (uint8_t)(*c == '/' ? '.' : *c));
	while (dimensions--)
		buffer_put_text(out, "[]");
	return (last ? last : type) + 1;
}

static bool is_surrogate(const char *text, unsigned kind)
{
	const uint8_t *bytes = (const uint8_t *)text;
	return bytes[0] == 0xed && (bytes[1] & 0xf0) == kind && (bytes[2] & 0xc0) == 0x80;
}

static uint32_t surrogate_bits(const char *text)
{
	return ((uint8_t)text[1] & 0xfU) << 6 | ((uint8_t)text[2] & 0x3fU);
}

void java_name_tidy(char *name)
{
	char *class_end = name[0] == 'L' ? strchr(name, ';') : NULL;
	char *suffix = class_end ? memmem(name, (size_t)(class_end - name), ".0x", 3) : NULL;
	if (suffix && suffix + 3 + strspn(suffix + 3, "0123456789abcdef") == class_end)
		memmove(suffix, class_end, strlen(class_end) + 1);
	char *out = name;
	for (const char *in = name; *in;) {
		if (!is_surrogate(in, 0xa0) || !is_surrogate(in + 3, 0xb0)) {
			*out++ = *in++;
			continue;
		}
		uint32_t point = 0x10000 + (surrogate_bits(in) << 10 | surrogate_bits(in + 3));
		for (int shift = 18; shift >= 0; shift -= 6)
			*out++ = (char)((shift == 18 ? 0xf0 : 0x80) | (point >> shift & 0x3f));
		in += 6;
	}
	*out = 0;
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
		buffer_put_text(&name, name.count > plain_size + 1 ? ", " : "");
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
