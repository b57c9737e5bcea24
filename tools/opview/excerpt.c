#include "tools/opview/excerpt.h"

#include "format/base/buffer.h"

enum {
	TAB_WIDTH = 8,
	MAX_ROW_LENGTH = 400
};

bool row_is_near_mark(const struct id_list *marks, size_t *next, uint32_t row, uint32_t reach)
{
	while (*next < marks->count && (uint64_t)marks->items[*next] + reach < row)
		++*next;
	return *next < marks->count && marks->items[*next] <= (uint64_t)row + reach;
}

void excerpt_begin_block(struct function_excerpt *excerpt, const char *title, const char *remark)
{
	json_open(&excerpt->json, NULL, '{');
	json_text(&excerpt->json, "title", title);
	json_text(&excerpt->json, "remark", remark);
	json_open(&excerpt->json, "rows", '[');
}

static void put_plain_text(struct json *json, struct text_line line)
{
	AUTO(buffer_deinit) struct buffer plain = {0};
	size_t i = 0;
	/* A long line ends at the start of a character. */
	for (;
	     i < line.length && plain.count < MAX_ROW_LENGTH + ((line.text[i] & 0xc0) == 0x80) * 3U;
	     i++) {
		if (line.text[i] == '\t')
			buffer_put_bytes(&plain, "        ", TAB_WIDTH - plain.count % TAB_WIDTH);
		else if (line.text[i])
			buffer_put_u8(&plain, (uint8_t)line.text[i]);
		else
			buffer_put_bytes(&plain, "\\x00", 4);
	}
	buffer_put_string(&plain, i < line.length ? " [cut]" : "");
	json_text(json, NULL, (const char *)plain.items);
}

void excerpt_add_row(struct function_excerpt *excerpt, uint32_t place, const char *where,
		     struct text_line text, const char *origin)
{
	json_open(&excerpt->json, NULL, '[');
	json_number(&excerpt->json, NULL, place);
	json_text(&excerpt->json, NULL, where);
	put_plain_text(&excerpt->json, text);
	if (origin)
		json_text(&excerpt->json, NULL, origin);
	json_close(&excerpt->json, ']');
}

void excerpt_add_gap(struct function_excerpt *excerpt)
{
	excerpt_add_row(excerpt, 0, "", (struct text_line){0}, NULL);
}

void excerpt_end_block(struct function_excerpt *excerpt)
{
	json_close(&excerpt->json, ']');
	json_close(&excerpt->json, '}');
}
