#include "tools/opexport/folded.h"
#include "tools/query/classes.h"
#include "tools/query/layout.h"

enum {
	OPTION_FORMAT = OPTION_TOOL,
	OPTION_NO_INLINES
};

static const struct command command = {
	.name = "opexport",
	.usage = "--format=folded [-o FILE] [SPECIFICATION]",
	.summary = "Writes a recording in a format that other tools read.",
	.examples = "  opexport --format=folded run.opa | flamegraph.pl > run.svg\n",
};

static const struct option_spec specs[] = {
	{"format", OPTION_FORMAT, "FORMAT", "folded: one line for each distinct stack"},
	{"output-file", 'o', "FILE", "write to FILE"},
	{"no-inlines", OPTION_NO_INLINES, NULL, "leave inlined functions out"},
	{0},
};

struct export_options {
	bool has_format;
	const char *output_path;
	enum charging charging;
};

static struct error *apply(void *settings, int key, const char *value)
{
	static const char *const formats[] = {"folded", NULL};
	struct export_options *options = settings;
	unsigned format;
	if (key == 'o')
		options->output_path = value;
	if (key == OPTION_NO_INLINES)
		options->charging = CHARGE_CONTAINER;
	options->has_format |= key == OPTION_FORMAT;
	return key == OPTION_FORMAT ? option_parse_choice("--format", value, formats, &format)
				    : NULL;
}

static struct error *run(struct query *query, const struct export_options *options)
{
	if (!options->has_format)
		return error_create("choose a format, as in: opexport --format=folded");
	TRY(query_refuse_differential(query));
	query->merged |= BY_CPU | BY_TID | BY_TGID | BY_APPLICATION;
	AUTO(profile_deinit) struct profile profile = {0};
	unsigned needs = NEED_SYMBOLS | NEED_STACKS | NEED_PROCESS_NAMES |
			 (options->charging == CHARGE_INLINED ? NEED_SOURCES : 0U);
	TRY(profile_load(&profile, query, &query->specification.current, needs));
	TRY(classes_check_one_event(&profile));
	filter_by_leaf(&profile, options->charging);
	FILE *out;
	TRY(output_open(options->output_path, &out));
	folded_write(out, &profile, options->charging);
	return output_close(out, options->output_path, NULL);
}

int main(int argc, char **argv)
{
	(void)argc;
	struct query query = {0};
	struct export_options options = {.charging = CHARGE_INLINED};
	struct error *error =
		query_parse(&query, &command, (struct option_group){specs, apply, &options},
			    WITH_SYMBOL_OPTIONS, argv);
	if (!error && !query.is_answered)
		error = run(&query, &options);
	return query_finish(&query, error);
}
