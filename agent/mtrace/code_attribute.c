#include "agent/mtrace/code_attribute.h"

#include "agent/mtrace/class_cursor.h"
#include "agent/mtrace/name.h"
#include "agent/mtrace/stack_map.h"
#include "format/base/memory.h"

#define GARBLED "its Code attribute is garbled"

/* Copies a table with its offsets relocated. The caller checks the cursor and the relocation. */
typedef bool put_table_fn(struct bytes *out, struct cursor *table, struct relocation *relocation);

static uint16_t copy_be16(struct bytes *out, struct cursor *c)
{
	uint16_t value = cursor_be16(c);
	bytes_put_be16(out, value);
	return value;
}

static size_t begin_length(struct bytes *out)
{
	bytes_put_be32(out, 0);
	return out->size;
}

static void end_length(struct bytes *out, size_t start)
{
	bytes_set_be32(out, start - 4, (uint32_t)(out->size - start));
}

/* The first line and the parameters take in the first probe, which no handler may cover. */
static uint16_t relocate_for_debugger(struct relocation *relocation, int64_t old_offset)
{
	return old_offset ? relocate(relocation, old_offset) : 0;
}

static void put_handlers(struct bytes *out, struct cursor *table, struct relocation *relocation)
{
	for (uint16_t left = copy_be16(out, table); left && !table->overrun; left--) {
		/* The range's start and end, and the handler. */
		for (int i = 0; i < 3; i++)
			bytes_put_be16(out, relocate(relocation, cursor_be16(table)));
		copy_be16(out, table); /* the class caught */
	}
}

static bool put_lines(struct bytes *out, struct cursor *table, struct relocation *relocation)
{
	for (uint16_t left = copy_be16(out, table); left && !table->overrun; left--) {
		bytes_put_be16(out, relocate_for_debugger(relocation, cursor_be16(table)));
		copy_be16(out, table); /* the line */
	}
	return true;
}

static bool put_variables(struct bytes *out, struct cursor *table, struct relocation *relocation)
{
	for (uint16_t left = copy_be16(out, table); left && !table->overrun; left--) {
		int64_t old_start = cursor_be16(table);
		uint16_t start = relocate_for_debugger(relocation, old_start);
		uint16_t end = relocate_for_debugger(relocation, old_start + cursor_be16(table));
		bytes_put_be16(out, start);
		bytes_put_be16(out, (uint16_t)(end - start));
		bytes_put_rest(out, cursor_slice(table, 6)); /* name, type and slot */
	}
	return true;
}

/* NULL for the rest, such as type annotations, which HotSpot skips and we drop. */
static put_table_fn *find_table_writer(struct name name)
{
	if (name_is(name, "StackMapTable"))
		return stack_map_put_relocated;
	if (name_is(name, "LineNumberTable"))
		return put_lines;
	if (name_is(name, "LocalVariableTable") || name_is(name, "LocalVariableTypeTable"))
		return put_variables;
	return NULL;
}

static bool put_tables(struct bytes *out, const struct class_file *file, struct cursor *body,
		       struct relocation *relocation)
{
	size_t count_at = out->size;
	uint16_t kept = 0;
	for (uint16_t left = copy_be16(out, body); left; left--) {
		struct attribute table;
		if (!class_file_read_attribute(file, body, &table))
			return false;
		put_table_fn *put_table = find_table_writer(table.name);
		if (!put_table)
			continue;
		bytes_put_be16(out, table.name_index);
		size_t start = begin_length(out);
		if (!put_table(out, &table.body, relocation) || !cursor_ended_exactly(&table.body))
			return false;
		end_length(out, start);
		kept++;
	}
	bytes_set_be16(out, count_at, kept);
	return true;
}

const char *code_attribute_put_probed(struct bytes *out, const struct class_file *file,
				      struct cursor body, struct probe_constants constants)
{
	uint16_t max_stack = cursor_be16(&body);
	uint16_t max_locals = cursor_be16(&body);
	struct cursor code = cursor_slice(&body, cursor_be32(&body));
	if (body.overrun)
		return GARBLED;
	if (max_stack == UINT16_MAX)
		return "its operand stack is full";
	AUTO(relocation_deinit) struct relocation relocation;
	const char *problem = relocation_init(&relocation, code);
	if (problem)
		return problem;

	size_t start = begin_length(out);
	bytes_put_be16(out, (uint16_t)(max_stack + 1));
	bytes_put_be16(out, max_locals);
	bytes_put_be32(out, relocation.new_size);
	problem = bytecode_put_probed(out, code, &relocation, constants);
	if (problem)
		return problem;
	put_handlers(out, &body, &relocation);
	if (!put_tables(out, file, &body, &relocation) || !cursor_ended_exactly(&body))
		return GARBLED;
	end_length(out, start);
	return relocation.has_missed ? "one of its tables points to no instruction" : NULL;
}

bool code_attribute_is_empty(struct cursor body)
{
	cursor_bytes(&body, 4);
	return cursor_be32(&body) == 1;
}
