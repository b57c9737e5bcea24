#include "format/elf/line_header.h"

#include <dwarf.h>
#include <limits.h>
#include <sys/param.h>

#include "format/base/memory.h"

struct parser {
	const struct line_sections *sections;
	struct cursor c;
	size_t offset_size;
	struct string_list directories;
};

static void parser_deinit(struct parser *parser)
{
	array_deinit(&parser->directories);
}

static const char *take_path(struct cursor *c)
{
	struct cursor path = {c->next, MIN(c->left, PATH_MAX), c->overrun};
	const char *text = cursor_string(&path);
	cursor_bytes(c, strlen(text) + 1);
	c->overrun |= path.overrun;
	return text;
}

static const char *take_indirect_path(struct parser *parser, struct cursor section)
{
	section = cursor_from(section, cursor_uint(&parser->c, parser->offset_size));
	const char *text = take_path(&section);
	parser->c.overrun |= section.overrun;
	return text;
}

struct value {
	uint64_t number;
	const char *text;
	const uint8_t *md5;
};

static struct value take_value(struct parser *parser, uint64_t form)
{
	struct cursor *c = &parser->c;
	switch (form) {
	case DW_FORM_string:
		return (struct value){.text = take_path(c)};
	case DW_FORM_line_strp:
		return (struct value){
			.text = take_indirect_path(parser, parser->sections->line_strings)};
	case DW_FORM_strp:
		return (struct value){
			.text = take_indirect_path(parser, parser->sections->strings)};
	case DW_FORM_udata:
		return (struct value){.number = cursor_varint(c)};
	case DW_FORM_data1:
		return (struct value){.number = cursor_u8(c)};
	case DW_FORM_data2:
		return (struct value){.number = cursor_u16(c)};
	case DW_FORM_data4:
		return (struct value){.number = cursor_u32(c)};
	case DW_FORM_data8:
		return (struct value){.number = cursor_u64(c)};
	case DW_FORM_data16:
		return (struct value){.md5 = cursor_bytes(c, MD5_SIZE)};
	case DW_FORM_block:
		cursor_bytes(c, cursor_varint(c));
		return (struct value){0};
	default:
		c->overrun = true;
		return (struct value){0};
	}
}

static void add_file(struct parser *parser, struct line_file file, uint64_t directory,
		     struct line_file_list *ret)
{
	static const uint8_t zeros[MD5_SIZE];
	parser->c.overrun |= directory >= parser->directories.count;
	if (parser->c.overrun)
		return;
	file.directory = parser->directories.items[directory];
	/* GNU as writes zeros for the files that it has no checksum of. */
	if (file.md5 && memcmp(file.md5, zeros, MD5_SIZE) == 0)
		file.md5 = NULL;
	array_push(ret, file);
}

/* A DWARF 5 table of files, or with no list to fill, of directories. */
static void take_table(struct parser *parser, struct line_file_list *ret)
{
	struct cursor *c = &parser->c;
	uint64_t contents[UINT8_MAX], forms[UINT8_MAX];
	uint8_t width = cursor_u8(c);
	for (size_t i = 0; i < width; i++) {
		contents[i] = cursor_varint(c);
		forms[i] = cursor_varint(c);
	}
	for (uint64_t left = cursor_varint(c); left && !c->overrun; left--) {
		struct line_file file = {0};
		uint64_t directory = 0;
		for (size_t i = 0; i < width; i++) {
			struct value value = take_value(parser, forms[i]);
			if (contents[i] == DW_LNCT_path)
				file.name = value.text;
			else if (contents[i] == DW_LNCT_directory_index)
				directory = value.number;
			else if (contents[i] == DW_LNCT_MD5)
				file.md5 = value.md5;
		}
		c->overrun |= !file.name;
		if (ret)
			add_file(parser, file, directory, ret);
		else
			array_push(&parser->directories, file.name);
	}
}

static void take_old_tables(struct parser *parser, struct line_file_list *ret)
{
	struct cursor *c = &parser->c;
	array_push(&parser->directories, NULL);
	for (const char *name; *(name = take_path(c));)
		array_push(&parser->directories, name);
	for (const char *name; *(name = take_path(c));) {
		uint64_t directory = cursor_varint(c);
		cursor_varint(c); /* time */
		cursor_varint(c); /* size */
		add_file(parser, (struct line_file){.name = name}, directory, ret);
	}
}

bool line_header_read(const struct line_sections *sections, uint64_t offset,
		      struct line_file_list *ret)
{
	ret->count = 0;
	AUTO(parser_deinit) struct parser parser = {.sections = sections, .offset_size = 4};
	struct cursor unit = cursor_from(sections->lines, offset);
	uint64_t length = cursor_u32(&unit);
	if (length == UINT32_MAX) {
		parser.offset_size = 8;
		length = cursor_u64(&unit);
	}
	unit = cursor_slice(&unit, length);
	uint16_t version = cursor_u16(&unit);
	if (version < 2 || version > 5)
		return false;
	cursor_bytes(&unit, version == 5 ? 2 : 0); /* the sizes of addresses and segments */
	parser.c = cursor_slice(&unit, cursor_uint(&unit, parser.offset_size));
	cursor_bytes(&parser.c, version >= 4 ? 5 : 4); /* parameters of the line program */
	uint8_t opcode_base = cursor_u8(&parser.c);
	cursor_bytes(&parser.c, opcode_base - 1ULL);
	if (version == 5) {
		take_table(&parser, NULL);
		take_table(&parser, ret);
	} else {
		take_old_tables(&parser, ret);
	}
	if (parser.c.overrun)
		ret->count = 0;
	return !parser.c.overrun;
}
