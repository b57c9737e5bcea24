#include "agent/scope_table.h"

#include <string.h>

void scope_table_deinit(struct scope_table *table)
{
	draft_deinit(&table->sources);
	draft_deinit(&table->ranges);
	draft_deinit(&table->last_scopes);
}

uint32_t scope_table_add_source(struct scope_table *table, const char *function, const char *file)
{
	draft_put_string(&table->sources, function);
	draft_put_string(&table->sources, file);
	return table->source_count++;
}

void scope_table_add_range(struct scope_table *table, uint32_t start, const struct scope *scopes,
			   size_t depth)
{
	struct draft *last = &table->last_scopes;
	size_t size = depth * sizeof(*scopes);
	if (size && size == last->size && memcmp(scopes, last->bytes, size) == 0)
		return;
	last->size = 0;
	draft_put_bytes(last, scopes, size);

	draft_put_varint(&table->ranges, start - table->last_start);
	table->last_start = start;
	draft_put_varint(&table->ranges, depth);
	for (size_t i = 0; i < depth; i++) {
		draft_put_varint(&table->ranges, scopes[i].source);
		draft_put_varint(&table->ranges, scopes[i].line);
	}
}

void scope_table_encode(const struct scope_table *table, struct draft *record)
{
	draft_put_varint(record, table->source_count);
	draft_put_draft(record, &table->sources);
	draft_put_draft(record, &table->ranges);
}
