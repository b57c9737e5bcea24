#include "agent/mtrace/name.h"

#include <stdio.h>

#include "format/base/cursor.h"

int name_compare(struct name a, struct name b)
{
	size_t shared = a.length < b.length ? a.length : b.length;
	int order = shared ? memcmp(a.chars, b.chars, shared) : 0;
	return order ? order : (a.length > b.length) - (a.length < b.length);
}

int method_name_compare(const struct method_name *a, const struct method_name *b)
{
	int order = name_compare(a->holder, b->holder);
	if (!order)
		order = name_compare(a->method, b->method);
	return order ? order : name_compare(a->descriptor, b->descriptor);
}

/* Modified UTF-8 spends one to three bytes on each UTF-16 unit. */
static bool read_unit(struct cursor *c, unsigned *ret)
{
	unsigned first = cursor_u8(c);
	*ret = first;
	if (first < 0x80)
		return true;
	if (first < 0xc0 || first >= 0xf0)
		return false;
	*ret &= 0x1f;
	for (int more = first < 0xe0 ? 1 : 2; more; more--) {
		unsigned byte = cursor_u8(c);
		if (byte >> 6 != 2)
			return false;
		*ret = *ret << 6 | (byte & 0x3f);
	}
	return true;
}

static bool is_printable(unsigned unit, size_t encoded_size)
{
	if (encoded_size == 1)
		return unit >= ' ' && unit <= '~';
	if (encoded_size == 2)
		return unit >= 0xa0;
	bool is_line_break = unit == 0x2028 || unit == 0x2029;
	return unit >= 0x800 && !is_line_break && (unit < 0xd800 || unit > 0xdfff);
}

void name_put_printable(struct bytes *out, struct name name)
{
	for (struct cursor c = cursor_over(name.chars, name.length); c.left;) {
		struct cursor before = c;
		unsigned unit;
		char escape[12];
		if (!read_unit(&c, &unit)) {
			c = before;
			snprintf(escape, sizeof(escape), "\\x%02x", cursor_u8(&c));
			bytes_put_string(out, escape);
		} else if (is_printable(unit, before.left - c.left)) {
			bytes_put_rest(out, cursor_between(before, c));
		} else {
			snprintf(escape, sizeof(escape), "\\u%04x", unit);
			bytes_put_string(out, escape);
		}
	}
}
