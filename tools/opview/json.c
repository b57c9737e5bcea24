#include "tools/opview/json.h"

#include <inttypes.h>
#include <stdio.h>

#include "format/base/memory.h"
#include "format/base/text.h"
#include "tools/query/layout.h"

static void put_quoted(struct buffer *json, const char *printable, char after)
{
	layout_put_json_string(json, printable);
	buffer_put_u8(json, (uint8_t)after);
}

static void put_member(struct buffer *json, const char *key, const char *value)
{
	if (key)
		put_quoted(json, key, ':');
	buffer_put_text(json, value);
}

void json_open(struct buffer *json, const char *key, char bracket)
{
	put_member(json, key, (char[]){bracket, 0});
}

void json_close(struct buffer *json, char bracket)
{
	json->count -= *array_last(json) == ',';
	put_member(json, NULL, (char[]){bracket, ',', 0});
}

void json_number(struct buffer *json, const char *key, uint64_t number)
{
	char text[24];
	snprintf(text, sizeof(text), "%" PRIu64 ",", number);
	put_member(json, key, text);
}

void json_real(struct buffer *json, const char *key, double number)
{
	char text[32];
	snprintf(text, sizeof(text), "%.17g,", number);
	put_member(json, key, text);
}

void json_truth(struct buffer *json, const char *key, bool truth)
{
	put_member(json, key, truth ? "true," : "false,");
}

void json_text(struct buffer *json, const char *key, const char *text)
{
	AUTO_FREE char *printable = text_printable(text);
	put_member(json, key, "");
	put_quoted(json, printable, ',');
}

void json_enclose(struct buffer *json, const char *key, const char *brackets,
		  const struct buffer *values)
{
	json_open(json, key, brackets[0]);
	buffer_put_bytes(json, values->items, values->count);
	json_close(json, brackets[1]);
}
