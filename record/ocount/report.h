/* Prints counts in OProfile's two layouts. */
#ifndef OPKIT_OCOUNT_REPORT_H
#define OPKIT_OCOUNT_REPORT_H

#include <stdio.h>

#include "format/base/array.h"
#include "record/ocount/tally.h"

struct count_row {
	const char *label;
	double scale;     /* 0 unless the count is multiplied */
	const char *unit; /* NULL if it has none */
	uint32_t id;      /* of its CPU or task */
	struct tally tally;
};

struct count_rows {
	ARRAY_FIELDS(struct count_row);
};

struct count_report {
	const char *subject;
	const char *id_heading; /* NULL unless there is a row for each CPU or task */
	uint64_t duration_ns;
	uint64_t unix_time_ns; /* 0 unless this is one of several intervals */
	struct count_rows rows;
};

void count_report_print_table(const struct count_report *report, FILE *out);
void count_report_print_brief(const struct count_report *report, FILE *out);

#endif
