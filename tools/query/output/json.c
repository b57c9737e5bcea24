#include "tools/query/output/json.h"

#include "format/base/text.h"
#include <inttypes.h>

static void put_quoted(struct buffer *text, const char *printable)
{
	buffer_put_u8(text, '"');
	for (const char *c = printable; *c; c++) {
		if (*c == '"' || *c == '\\')
			buffer_put_u8(text, '\\');
		buffer_put_u8(text, (uint8_t)*c);
	}
	buffer_put_u8(text, '"');
}

static void put_newline_if_due(struct json *json)
{
	if (json->needs_newline)
		buffer_put_u8(&json->text, '\n');
	json->needs_newline = false;
}

static void begin_value(struct json *json, const char *key)
{
	if (json->needs_comma)
		buffer_put_bytes(&json->text, ", ",
				 json->is_spaced && !json->needs_newline ? 2 : 1);
	put_newline_if_due(json);
	json->needs_comma = true;
	if (!key)
		return;
	put_quoted(&json->text, key);
	buffer_put_bytes(&json->text, ": ", json->is_spaced ? 2 : 1);
}

void json_open(struct json *json, const char *key, char bracket)
{
	begin_value(json, key);
	buffer_put_u8(&json->text, (uint8_t)bracket);
	json->needs_comma = false;
}

void json_close(struct json *json, char bracket)
{
	put_newline_if_due(json);
	buffer_put_u8(&json->text, (uint8_t)bracket);
	json->needs_comma = true;
}

void json_break(struct json *json)
{
	json->needs_newline = true;
}

void json_end_line(struct json *json)
{
	buffer_put_u8(&json->text, '\n');
	json->needs_comma = false;
}

void json_literal(struct json *json, const char *key, const char *literal)
{
	begin_value(json, key);
	buffer_put_text(&json->text, literal);
}

void json_number(struct json *json, const char *key, uint64_t number)
{
	char text[24];
	snprintf(text, sizeof(text), "%" PRIu64, number);
	json_literal(json, key, text);
}

void json_real(struct json *json, const char *key, double number)
{
	char text[32];
	snprintf(text, sizeof(text), "%.17g", number);
	json_literal(json, key, text);
}

void json_truth(struct json *json, const char *key, bool truth)
{
	json_literal(json, key, truth ? "true" : "false");
}

void json_printable(struct json *json, const char *key, const char *printable)
{
	begin_value(json, key);
	put_quoted(&json->text, printable);
}

void json_text(struct json *json, const char *key, const char *text)
{
	AUTO_FREE char *printable = text_printable(text);
	json_printable(json, key, printable);
}

void json_insert(struct json *json, const void *fragment, size_t size)
{
	if (!size)
		return;
	begin_value(json, NULL);
	buffer_put_bytes(&json->text, fragment, size);
}

void json_enclose(struct json *json, const char *key, const char *brackets,
		  const struct json *fragment)
{
	json_open(json, key, brackets[0]);
	json_insert(json, fragment->text.items, fragment->text.count);
	json_close(json, brackets[1]);
}

bool json_flush(struct json *json, FILE *out)
{
	size_t size = json->text.count;
	json->text.count = 0;
	return !size || fwrite(json->text.items, 1, size, out) == size;
}
