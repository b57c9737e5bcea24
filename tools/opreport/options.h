#ifndef OPKIT_OPREPORT_OPTIONS_H
#define OPKIT_OPREPORT_OPTIONS_H

#include "tools/query/spec/options.h"

enum sort_key {
	SORT_SAMPLE,
	SORT_IMAGE,
	SORT_APP_NAME,
	SORT_SYMBOL,
	SORT_DEBUG,
	SORT_VMA,
	SORT_KEYS
};
enum output_format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_CSV
};
enum tree_direction {
	TREE_TOP_DOWN,
	TREE_BOTTOM_UP
};

struct report_options {
	struct query *query;
	bool symbols, details, call_graph, tree, xml, compare, counters, calls;
	bool debug_info, addresses, accumulated, long_names, no_header, global_percent;
	bool summary, folds, inlines, no_inlines;
	enum tree_direction tree_direction;
	enum output_format format;
	bool has_threshold, has_fail_above;
	double threshold, fail_above;
	uint64_t interval_ns; /* 0 unless given */
	enum sort_key sort[SORT_KEYS];
	size_t sort_count;
	bool sorts_by_line; /* as asked, not merely to break ties */
	bool reverse;
	const char *output_path;
	const char *command_line;
	const char *subject; /* for a further command: its words that say what to read, each after a
				space */
};

/* Fills zeroed options and a zeroed query. */
struct error *report_options_parse(struct report_options *options, struct query *query,
				   char **argv);

#endif
