/* Builds the sources and ranges of a JITDUMP_SCOPES record. A zeroed table is empty. */
#ifndef OPKIT_AGENT_SCOPE_TABLE_H
#define OPKIT_AGENT_SCOPE_TABLE_H

#include "agent/bytes.h"

struct scope {
	uint32_t source, line;
};

struct scope_table {
	struct bytes sources, ranges;
	uint32_t source_count;
	uint32_t last_start;
	struct bytes last_scopes;
};

void scope_table_deinit(struct scope_table *table);

/* Returns the source's index. */
uint32_t scope_table_add_source(struct scope_table *table, const char *function, const char *file);

/*
 * `start` counts from the load's address and must rise. The innermost scope comes first. A range
 * with the scopes of the one before it only extends that one.
 */
void scope_table_add_range(struct scope_table *table, uint32_t start, const struct scope *scopes,
			   size_t depth);

void scope_table_encode(const struct scope_table *table, struct bytes *record);

#endif
