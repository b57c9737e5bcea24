/* A call graph as reports show it: each symbol with its callers and callees. */
#ifndef OPKIT_OPREPORT_CALL_NEIGHBOURS_H
#define OPKIT_OPREPORT_CALL_NEIGHBOURS_H

#include "tools/opreport/report.h"
#include "tools/query/analysis/call_graph.h"
#include "tools/query/model/profile.h"

struct call_neighbours {
	const struct report *report;
	struct call_graph graph;
	struct row_list subjects; /* those that -i and -e keep, in order */
};

/* Makes the report's totals those of the subjects. */
void call_neighbours_init(struct call_neighbours *neighbours, struct report *report);
void call_neighbours_deinit(struct call_neighbours *neighbours);

enum side {
	CALLERS,
	CALLEES
};

/* The row among a subject's callees that stands for its own samples. */
enum {
	SELF_ROW = 1
};

/*
 * Replaces the list with a subject's neighbours that reach the threshold, callers ascending and
 * callees descending, and sets `sums` to what all of them come to. See SELF_ROW for `index`.
 */
void call_neighbours_list(const struct call_neighbours *neighbours, const struct row *subject,
			  enum side side, struct row_list *ret, struct cost *sums);

#endif
