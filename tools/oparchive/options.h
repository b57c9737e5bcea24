#ifndef OPKIT_OPARCHIVE_OPTIONS_H
#define OPKIT_OPARCHIVE_OPTIONS_H

#include "tools/query/spec/options.h"

enum action {
	ACTION_PACK,
	ACTION_INFO,
	ACTION_VERIFY,
	ACTION_EXTRACT
};

struct archive_options {
	struct query *query;
	enum action action;
	const char *output; /* a bundle, a tree, or where to extract to */
	bool is_tree;
	bool lists_files, with_binaries, no_source, no_code;
	char **words;
};

/* Fills zeroed options and a zeroed query. */
struct error *archive_options_parse(struct archive_options *options, struct query *query,
				    char **argv);

#endif
