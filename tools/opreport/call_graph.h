/* Who calls whom. An arc counts once for each sample that has it, however deep the recursion. */
#ifndef OPKIT_OPREPORT_CALL_GRAPH_H
#define OPKIT_OPREPORT_CALL_GRAPH_H

#include "tools/opreport/report.h"
#include "tools/query/profile.h"
#include "tools/query/tally.h"

struct arc_end {
	uint64_t subject; /* one more than a row of `functions` */
	uint32_t other;
	uint32_t arc;
};

struct arc_index {
	ARRAY_FIELDS(struct arc_end);
};

struct call_graph {
	const struct report *report;
	struct tally functions; /* their own samples, by row key */
	struct tally
		reach; /* in the same rows: not zero where a class has the function in a stack */
	struct tally arcs;
	struct arc_index by_caller, by_callee;
	struct row_list subjects; /* those that -i and -e keep, in order */
};

/* Makes the report's totals those of the subjects that -i and -e keep. */
void call_graph_init(struct call_graph *graph, struct report *report);
void call_graph_deinit(struct call_graph *graph);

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
void call_graph_neighbours(const struct call_graph *graph, const struct row *subject,
			   enum side side, struct row_list *ret, struct cost *sums);

#endif
