/* What the kinds of report share: rows that stand for a symbol within an application. */
#ifndef OPKIT_OPREPORT_REPORT_H
#define OPKIT_OPREPORT_REPORT_H

#include <stdio.h>

#include "tools/opreport/options.h"
#include "tools/query/analysis/view.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/tally.h"
#include "tools/query/symbolize/symbolizer.h"

struct report {
	const struct report_options *options;
	FILE *out;
	const struct profile *profile;
	struct symbolizer *symbolizer;
	struct view view;
	size_t width;        /* the number of classes */
	struct cost *totals; /* 100% of each */
};

struct row {
	uint64_t key;
	struct symbolizer *symbolizer;
	struct image *application; /* the symbol's own image if applications are merged */
	struct symbol *symbol;
	const struct cost *costs;
	size_t index; /* the caller's own */
};

struct row_list {
	ARRAY_FIELDS(struct row);
};

static inline void row_list_deinit(struct row_list *rows)
{
	array_deinit(rows);
}

static inline bool row_has_application(const struct row *row)
{
	return row->key >> 32;
}

/* Applies -i and -e, unless the report is a call graph or of call counts. */
void report_init(struct report *report, const struct report_options *options,
		 struct symbolizer *symbolizer);
void report_deinit(struct report *report);

/* A symbol_key(). */
uint64_t report_cell_key(const struct report *report, const struct cell *cell);
struct row report_row(const struct report *report, uint64_t key, const struct cost *costs);

/* Samples by the key of their leaf. */
void report_tally_symbols(const struct report *report, struct tally *ret);
/* The tally's rows, in the user's order. They point into the tally. */
void report_list_rows(const struct report *report, const struct tally *tally, struct row_list *ret);
/* For qsort_r(), with the report as the context. */
int report_compare_rows(const void *left, const void *right, void *context);
void report_sort_rows(const struct report *report, struct row_list *rows);

/* Whether the costs reach the threshold. */
bool report_shows(const struct report *report, const struct cost *costs);
void report_drop_small_rows(const struct report *report, struct row_list *rows);

const char *report_image_name(const struct report *report, const struct image *image);
uint64_t symbol_address(const struct symbol *symbol);

#endif
