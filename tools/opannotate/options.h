#ifndef OPKIT_OPANNOTATE_OPTIONS_H
#define OPKIT_OPANNOTATE_OPTIONS_H

#include "tools/query/spec/options.h"

enum colouring {
	COLOUR_AUTO,
	COLOUR_ALWAYS,
	COLOUR_NEVER
};

struct annotate_options {
	struct query *query;
	bool source, assembly;
	const char *output_directory;
	struct string_list included_files, excluded_files;
	struct string_list objdump_arguments;
	double threshold;
	bool has_threshold, has_context;
	uint64_t context;
	enum colouring colouring;
	const char *command_line;
};

/* Fills zeroed options and a zeroed query. Deinitialise the options whatever the result. */
struct error *annotate_options_parse(struct annotate_options *options, struct query *query,
				     char **argv);
void annotate_options_deinit(struct annotate_options *options);

/* By --include-file and --exclude-file. */
bool annotate_options_list_file(const struct annotate_options *options, const char *path);

#endif
