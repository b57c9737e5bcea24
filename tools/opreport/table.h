/* OProfile's symbol table as text: cells padded to a width, never cut, and the last one bare. */
#ifndef OPKIT_OPREPORT_TABLE_H
#define OPKIT_OPREPORT_TABLE_H

#include "format/elf/source_map.h"
#include "tools/opreport/report.h"
#include "tools/query/analysis/view.h"
#include "tools/query/model/profile.h"

enum {
	WIDTH_COUNT = 9,
	WIDTH_PERCENT = 9
};

struct table {
	const struct report *report;
	bool has_image, has_application, has_wide_addresses;
	size_t owed_spaces;
};

/* Prints the preamble. Show the table every row that will be listed, before the heading. */
struct table table_begin(const struct report *report);
void table_consider(struct table *table, const struct row *row);
void table_consider_applications(struct table *table, const struct view *view);

void table_cell(struct table *table, size_t width, const char *text);
PRINTF_LIKE(3, 4) void table_number(struct table *table, size_t width, const char *format, ...);
void table_end_line(struct table *table);

/* The heading in three parts, for layouts that have number columns of their own. */
void table_head_address(struct table *table);
void table_head_costs(struct table *table);
void table_head_names(struct table *table);
void table_heading(struct table *table);

void table_address(struct table *table, uint64_t address);
/* `running` holds the sums for -a, and is updated. It may be NULL. */
void table_costs(struct table *table, const struct cost *costs, const struct cost *wholes,
		 struct cost *running);
void table_cost(struct table *table, struct cost cost, struct cost whole, struct cost *running);
/* For a symbol that only the old side of a difference has. */
void table_absent_cost(struct table *table, struct cost former);
void table_position(struct table *table, struct source_position position);
/* All the columns from the line on, the symbol's name apart. */
void table_source_and_image(struct table *table, const struct row *row);
/* These three end the line. */
void table_name_only(struct table *table, const char *name);
void table_names(struct table *table, const struct row *row, const char *suffix);
void table_row(struct table *table, const struct row *row, const struct cost *wholes,
	       struct cost *running, const char *suffix);

#endif
