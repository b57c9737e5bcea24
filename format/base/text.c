#include "format/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

#include "format/base/buffer.h"
#include "format/base/command_text.h"

/* The length of the printable character at `text`, or 0. mbrtowc() would depend on the locale. */
static size_t printable_length(const uint8_t *text)
{
	static const uint32_t lowest[] = {0, 0, 0xa0, 0x800, 0x10000};
	if (*text < 0x80)
		return *text >= ' ' && *text != 0x7f;
	if (*text < 0xc0 || *text > 0xf4)
		return 0;
	size_t length = 2U + (*text >= 0xe0) + (*text >= 0xf0);
	uint32_t code = *text & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text[i] & 0x3fU);
	}
	bool surrogate = code >= 0xd800 && code <= 0xdfff;
	bool line_break = code == 0x2028 || code == 0x2029;
	bool unfit_for_xml = code == 0xfffe || code == 0xffff;
	if (code < lowest[length] || code > 0x10ffff || surrogate || line_break || unfit_for_xml)
		return 0;
	return length;
}

char *text_printable(const char *text)
{
	struct buffer out = {0};
	array_reserve(&out, strlen(text) + 1);
	for (const uint8_t *next = (const uint8_t *)text; *next;) {
		const uint8_t *run = next;
		for (size_t length; (length = printable_length(next));)
			next += length;
		buffer_put_bytes(&out, run, (size_t)(next - run));
		if (*next) {
			char escape[5];
			snprintf(escape, sizeof(escape), "\\x%02x", *next++);
			buffer_put_bytes(&out, escape, 4);
		}
	}
	buffer_put_u8(&out, 0);
	return (char *)out.items;
}

char *arena_printable(struct arena *arena, const char *text)
{
	return arena_take(arena, text_printable(text));
}

void text_put_word(struct buffer *out, const char *word, bool is_quoted)
{
	buffer_put_bytes(out, "'", is_quoted);
	for (const char *c = word; *c; c++) {
		if (*c == '\'')
			buffer_put_bytes(out, "'\\'", 3);
		buffer_put_u8(out, (uint8_t)*c);
	}
	buffer_put_bytes(out, "'", is_quoted);
}

char *text_join_command(const char *const *words, size_t count)
{
	AUTO(buffer_deinit) struct buffer out = {0};
	for (size_t i = 0; i < count; i++) {
		buffer_put_bytes(&out, " ", i > 0);
		text_put_word(&out, words[i],
			      !words[i][0] || strpbrk(words[i], " \t\r\n'\"\\$`;&|<>()*?#"));
	}
	buffer_put_u8(&out, 0);
	return command_mask_secrets((const char *)out.items);
}

bool text_parse_number(const char *text, uint64_t *ret)
{
	bool hex = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
	char *end = NULL;
	errno = 0;
	*ret = strtoull(text, &end, hex ? 16 : 10);
	return isdigit((unsigned char)text[0]) && !*end && !errno;
}

void text_put_character(struct buffer *out, uint32_t code_point)
{
	static const uint8_t first_bits[] = {0, 0xc0, 0xe0, 0xf0};
	int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
	buffer_put_u8(out, (uint8_t)(first_bits[more] | code_point >> 6 * more));
	while (more--)
		buffer_put_u8(out, 0x80 | (code_point >> 6 * more & 0x3f));
}

bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text);
	size_t suffix_length = strlen(suffix);
	return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *path_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

void text_decode_units(struct text_decoder *decoder, const uint8_t *units, size_t count,
		       size_t width)
{
	enum {
		HIGH = 0xd800,
		LOW = 0xdc00,
		BITS = 10,
		FIRST_PAIRED = 0x10000
	};
	for (const uint8_t *end = units + count * width; units < end; units += width) {
		uint32_t unit = width == 1 ? *units : *units | (uint32_t)units[1] << 8;
		uint32_t high = decoder->high_surrogate;
		decoder->high_surrogate = unit >> BITS == HIGH >> BITS ? unit : 0;
		if (high && unit >> BITS == LOW >> BITS)
			unit = FIRST_PAIRED + ((high - HIGH) << BITS) + (unit - LOW);
		if (!decoder->high_surrogate)
			text_put_character(&decoder->text, unit);
	}
}
