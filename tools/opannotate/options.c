#include "tools/opannotate/options.h"

#include <stdio.h>

#include "format/base/command_line.h"
#include "format/base/text.h"
#include "tools/query/spec/selection.h"

enum {
	OPTION_INCLUDE_FILE = OPTION_TOOL,
	OPTION_EXCLUDE_FILE,
	OPTION_OBJDUMP_PARAMS,
	OPTION_CONTEXT,
	OPTION_COLOR
};

static const struct command command = {
	.name = "opannotate",
	.usage = "[--source] [--assembly] [OPTIONS] [SPECIFICATION]",
	.summary = "Shows source lines or instructions with the samples that fell on them.",
	.examples =
		"  opannotate                             the hottest lines of the last recording\n"
		"  opannotate --source --context=3        all lines with a cost, file by file\n"
		"  opannotate -s -a -i parse run.opa      one function, source and instructions\n"
		"  opannotate -s -b /build -d ~/src -o annotated\n",
};

static const struct option_spec specs[] = {
	{"source", 's', NULL, "annotate source files"},
	{"assembly", 'a', NULL, "annotate instructions; with -s, among their source lines"},
	{"context", OPTION_CONTEXT, "N", "show only lines with a cost, and N lines around them"},
	{"output-dir", 'o', "DIR", "write a file under DIR for each source or image"},
	{"include-file", OPTION_INCLUDE_FILE, "LIST",
	 "only sources with a name or directory like these"},
	{"exclude-file", OPTION_EXCLUDE_FILE, "LIST",
	 "no sources with a name or directory like these"},
	{"threshold", 't', "PCT",
	 "hide lines, with -s files, or with -a symbols, under PCT percent"},
	{"objdump-params", OPTION_OBJDUMP_PARAMS, "WORDS", "more arguments for objdump"},
	{"color", OPTION_COLOR, "WHEN",
	 "auto (on a terminal, unless NO_COLOR is set), always or never"},
	{0},
};

static struct error *apply(void *settings, int key, const char *value)
{
	static const char *const colourings[] = {"auto", "always", "never", NULL};
	struct annotate_options *options = settings;
	struct arena *arena = &options->query->arena;
	unsigned choice = 0;
	char *rest = NULL;
	switch (key) {
	case 's':
		options->source = true;
		break;
	case 'a':
		options->assembly = true;
		break;
	case 'o':
		options->output_directory = value;
		break;
	case 't':
		options->has_threshold = true;
		return option_parse_percent("--threshold", value, 100, &options->threshold);
	case OPTION_CONTEXT:
		options->has_context = true;
		if (!text_parse_number(value, &options->context))
			return error_create("--context=%s: give a number of lines", value);
		break;
	case OPTION_COLOR:
		TRY(option_parse_choice("--color", value, colourings, &choice));
		options->colouring = choice;
		break;
	case OPTION_OBJDUMP_PARAMS:
		for (char *word = strtok_r(arena_strdup(arena, value), " ", &rest); word;
		     word = strtok_r(NULL, " ", &rest))
			array_push(&options->objdump_arguments, word);
		break;
	default:
		list_split(value, arena,
			   key == OPTION_INCLUDE_FILE ? &options->included_files
						      : &options->excluded_files);
		break;
	}
	return NULL;
}

/* In OProfile's words. */
static void announce_directory(const char *directory)
{
	fprintf(stderr, "Using %s/samples/ for session-dir\n", directory);
}

struct error *annotate_options_parse(struct annotate_options *options, struct query *query,
				     char **argv)
{
	options->query = query;
	options->command_line = query_command_line(query, command.name, argv);
	query->announce_directory = announce_directory;
	TRY(query_parse(query, &command, (struct option_group){specs, apply, options},
			WITH_SYMBOL_OPTIONS | WITH_SOURCE_OPTIONS, argv));
	if (query->is_answered)
		return NULL;
	if (options->output_directory && !options->source && !options->assembly)
		return error_create("-o writes whole files: give --source, --assembly or both");
	if (options->objdump_arguments.count && !options->assembly)
		return error_create("--objdump-params needs --assembly");
	if ((options->included_files.count || options->excluded_files.count) && options->assembly)
		return error_create("--include-file and --exclude-file do not go with --assembly; "
				    "use -i and -e");
	if (query->merged & BY_APPLICATION && query->merged != BY_ALL)
		return error_create(
			"-m lib is not accepted: a library's samples are always merged here");
	query->merged |= BY_APPLICATION;
	return query_refuse_differential(query);
}

void annotate_options_deinit(struct annotate_options *options)
{
	array_deinit(&options->included_files);
	array_deinit(&options->excluded_files);
	array_deinit(&options->objdump_arguments);
}

static bool any_part_matches(const struct string_list *patterns, const char *path)
{
	AUTO_FREE char *copy = mem_strdup(path);
	for (char *rest = copy; rest;)
		if (patterns_match(patterns, strsep(&rest, "/")))
			return true;
	return patterns_match(patterns, path);
}

bool annotate_options_list_file(const struct annotate_options *options, const char *path)
{
	return (!options->included_files.count ||
		any_part_matches(&options->included_files, path)) &&
	       !any_part_matches(&options->excluded_files, path);
}
