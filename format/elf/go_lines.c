#include "format/elf/go_lines.h"

#include "format/base/cursor.h"
#include "format/elf/function.h"

/* In a function's record, and in the lists that follow it. */
enum {
	FILES_AT = 20,
	LINES_AT = 24,
	TABLE_COUNT_AT = 28,
	UNIT_AT = 32,
	FIRST_LINE_AT = 36,
	INLINING_TABLE = 2,
	INLINING_DATA = 3,
	DEEPEST_INLINING = 128,
};

struct inlined_call {
	uint32_t name, parent_offset, first_line;
};

static const char *string_at(struct cursor strings, uint32_t offset)
{
	strings = cursor_from(strings, offset);
	const char *text = cursor_string(&strings);
	return *text ? text : NULL;
}

static struct source_position position_at(const struct go_table *table, struct cursor record,
					  uint64_t offset)
{
	int32_t file = go_table_value(table, go_u32_at(record, FILES_AT), offset);
	int32_t line = go_table_value(table, go_u32_at(record, LINES_AT), offset);
	struct cursor entry = cursor_from(
		table->units, 4 * ((uint64_t)go_u32_at(record, UNIT_AT) + (uint32_t)file));
	uint32_t name = cursor_u32(&entry);
	const char *path =
		file < 0 || line < 0 || entry.overrun ? NULL : string_at(table->files, name);
	return (struct source_position){path, path ? (uint32_t)line : 0};
}

/* False if the code at the offset was not inlined, or the table does not tell. */
static bool find_call(const struct go_table *table, const struct elf_file *file,
		      struct cursor record, uint64_t offset, struct inlined_call *ret)
{
	struct cursor lists = cursor_from(record, table->flags_offset + 2U);
	uint8_t data_count = cursor_u8(&lists);
	uint64_t table_count = go_u32_at(record, TABLE_COUNT_AT);
	if (table_count <= INLINING_TABLE || data_count <= INLINING_DATA || !table->data_addr)
		return false;
	int32_t index = go_table_value(table, go_u32_at(lists, 4 * INLINING_TABLE), offset);
	uint64_t tree = table->data_addr + go_u32_at(lists, 4 * (table_count + INLINING_DATA));
	uint8_t bytes[20];
	size_t size = table->has_first_lines ? 16 : 20;
	if (index < 0 || !elf_file_read_data(file, tree + (uint64_t)index * size, bytes, size))
		return false;
	const struct cursor call = cursor_over(bytes, size);
	*ret = table->has_first_lines
		       ? (struct inlined_call){go_u32_at(call, 4), go_u32_at(call, 8),
					       go_u32_at(call, 12)}
		       : (struct inlined_call){go_u32_at(call, 12), go_u32_at(call, 16), 0};
	return true;
}

void go_lines_find(const struct go_table *table, const struct elf_file *file, uint64_t elf_addr,
		   struct source_frame_list *ret)
{
	struct elf_function function;
	struct cursor record;
	if (!go_table_find_record(table, elf_addr, &function, &record))
		return;
	uint64_t offset = elf_addr - function.elf_addr;
	for (struct inlined_call call;
	     ret->count < DEEPEST_INLINING && find_call(table, file, record, offset, &call);
	     offset = call.parent_offset) {
		const struct source_position at = position_at(table, record, offset);
		array_push(ret, (struct source_frame){string_at(table->names, call.name),
						      {at.file, call.first_line},
						      at});
	}
	struct source_position declared = position_at(table, record, 0);
	if (table->has_first_lines)
		declared.line = go_u32_at(record, FIRST_LINE_AT);
	array_push(ret, (struct source_frame){function.name, declared,
					      position_at(table, record, offset)});
}
