/* Who calls whom. An arc counts once for each sample that has it, however deep the recursion. */
#ifndef OPKIT_ANALYSIS_CALL_GRAPH_H
#define OPKIT_ANALYSIS_CALL_GRAPH_H

#include "tools/query/analysis/view.h"
#include "tools/query/model/tally.h"

struct arc_end {
	uint64_t subject; /* one more than a row of `functions` */
	uint32_t other;
	uint32_t arc;
};

struct arc_index {
	ARRAY_FIELDS(struct arc_end);
};

struct call_graph {
	struct tally functions; /* their own samples, by symbol_key() */
	struct tally
		reach; /* in the same rows: not zero where a class has the function in a stack */
	struct tally arcs;
	struct arc_index by_caller, by_callee;
};

void call_graph_init(struct call_graph *graph, const struct view *view);
void call_graph_deinit(struct call_graph *graph);

#endif
