#include "tools/oparchive/options.h"

#include <stdio.h>

#include "format/archive/session.h"
#include "format/base/command_line.h"
#include "tools/query/spec/selection.h"

enum {
	OPTION_INFO = OPTION_TOOL,
	OPTION_VERIFY,
	OPTION_EXTRACT,
	OPTION_OUTPUT_FILE,
	OPTION_WITH_BINARIES,
	OPTION_NO_SOURCE,
	OPTION_NO_CODE
};

static const struct command command = {
	.name = "oparchive",
	.usage = "-o NAME.opa|DIR [OPTIONS] [SPECIFICATION] | --info FILE... | --verify FILE... | "
		 "--extract DIR FILE...",
	.summary = "Packs recordings with the lines, code and sources that their reports need.",
	.examples = "  oparchive -o slow.opa                  a bundle of the last recording\n"
		    "  oparchive -o bug.opa --redact --no-source run.opa comm:server\n"
		    "  oparchive -o fleet.opa hosts/*.opa     merge\n"
		    "  oparchive --info run.opa\n",
};

static const struct option_spec specs[] = {
	{"output-directory", 'o', "PATH",
	 "write a bundle if PATH ends in .opa, else a tree for archive:PATH"},
	{"output-file", OPTION_OUTPUT_FILE, "FILE", "write a bundle, whatever FILE is called"},
	{"list-files", 'l', NULL, "print what would be packed, and write nothing"},
	{"exclude-dependent", 'x', NULL, "only samples in the application's own file"},
	{"with-binaries", OPTION_WITH_BINARIES, NULL, "add whole images and their debug files"},
	{"no-source", OPTION_NO_SOURCE, NULL, "leave source files out"},
	{"no-code", OPTION_NO_CODE, NULL, "leave machine code out"},
	{"extract", OPTION_EXTRACT, "DIR", "unpack each FILE's binaries and sources into DIR"},
	{"info", OPTION_INFO, NULL, "print what each FILE holds, as \"key: value\" lines"},
	{"verify", OPTION_VERIFY, NULL, "exit with 1 if a FILE is damaged or incomplete"},
	{0},
};

static struct error *set_action(struct archive_options *options, enum action action)
{
	if (options->action && options->action != action)
		return error_create("give either --info or --verify, or else --extract");
	options->action = action;
	return NULL;
}

static struct error *apply(void *settings, int key, const char *value)
{
	struct archive_options *options = settings;
	if (value && (options->output || !*value))
		return error_create("give one place to write to");
	if (value)
		options->output = value;
	options->is_tree |= key == 'o' && value && !has_archive_suffix(value);
	options->lists_files |= key == 'l';
	options->query->exclude_dependent |= key == 'x';
	options->with_binaries |= key == OPTION_WITH_BINARIES;
	options->no_source |= key == OPTION_NO_SOURCE;
	options->no_code |= key == OPTION_NO_CODE;
	if (key == OPTION_EXTRACT)
		return set_action(options, ACTION_EXTRACT);
	if (key == OPTION_INFO || key == OPTION_VERIFY)
		return set_action(options, key == OPTION_INFO ? ACTION_INFO : ACTION_VERIFY);
	return NULL;
}

static struct error *check_packing(const struct archive_options *options)
{
	bool has_binaries = options->with_binaries || options->is_tree;
	if (!options->output && !options->lists_files)
		return error_create("give -o NAME.opa or -o DIR to pack; or give --info FILE or "
				    "--verify FILE (see oparchive --help)");
	if (has_binaries && (options->query->redactor || options->no_code))
		return error_create(
			"%s does not go with %s: whole binaries hold code, and the names "
			"of directories",
			options->query->redactor ? "--redact" : "--no-code",
			options->is_tree ? "a tree (a bundle's name ends in .opa)"
					 : "--with-binaries");
	TRY(specification_parse(&options->query->specification, options->words));
	return query_refuse_differential(options->query);
}

/* In OProfile's words. */
static void announce_directory(const char *directory)
{
	fprintf(stderr, "Using %s/samples/ for session-dir\n", directory);
}

struct error *archive_options_parse(struct archive_options *options, struct query *query,
				    char **argv)
{
	options->query = query;
	query->announce_directory = announce_directory;
	TRY(query_parse_options(query, &command, (struct option_group){specs, apply, options},
				WITH_SOURCE_OPTIONS | WITH_REDACT_OPTION | WITH_COMMAND_OPTION,
				argv, &options->words));
	if (query->is_answered)
		return NULL;
	if (options->action == ACTION_PACK)
		return check_packing(options);
	if (options->lists_files || options->with_binaries || options->no_source ||
	    options->no_code || query->redactor || query->keeps_full_command ||
	    query->exclude_dependent || (options->output && options->action != ACTION_EXTRACT))
		return error_create("--info, --verify and --extract take no options for packing");
	return *options->words ? NULL
			       : error_create("give --info FILE or --verify FILE, or --extract DIR "
					      "FILE (see oparchive --help)");
}
