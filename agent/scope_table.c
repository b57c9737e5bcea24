#include "agent/scope_table.h"

#include <string.h>

void scope_table_deinit(struct scope_table *table)
{
	bytes_deinit(&table->sources);
	bytes_deinit(&table->ranges);
	bytes_deinit(&table->last_scopes);
}

uint32_t scope_table_add_source(struct scope_table *table, const char *function, const char *file)
{
	bytes_put_string_and_nul(&table->sources, function);
	bytes_put_string_and_nul(&table->sources, file);
	return table->source_count++;
}

void scope_table_add_range(struct scope_table *table, uint32_t start, const struct scope *scopes,
			   size_t depth)
{
	struct bytes *last = &table->last_scopes;
	size_t size = depth * sizeof(*scopes);
	if (size && size == last->size && memcmp(scopes, last->data, size) == 0)
		return;
	last->size = 0;
	bytes_put(last, scopes, size);

	bytes_put_varint(&table->ranges, start - table->last_start);
	table->last_start = start;
	bytes_put_varint(&table->ranges, depth);
	for (size_t i = 0; i < depth; i++) {
		bytes_put_varint(&table->ranges, scopes[i].source);
		bytes_put_varint(&table->ranges, scopes[i].line);
	}
}

void scope_table_encode(const struct scope_table *table, struct bytes *record)
{
	bytes_put_varint(record, table->source_count);
	bytes_put_part(record, &table->sources);
	bytes_put_part(record, &table->ranges);
}
