#include "format/base/command_line.h"
#include "format/base/output_file.h"
#include "tools/opexport/export.h"
#include "tools/opexport/folded.h"
#include "tools/opexport/jsonl.h"
#include "tools/opexport/pprof.h"
#include "tools/query/analysis/view.h"
#include "tools/query/load/profile_load.h"
#include "tools/query/model/classes.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/stack_frames.h"
#include "tools/query/output/report_file.h"
#include "tools/query/output/sharing.h"
#include "tools/query/spec/options.h"

enum {
	OPTION_FORMAT = OPTION_TOOL,
	OPTION_NO_INLINES
};

enum export_format {
	EXPORT_FOLDED,
	EXPORT_PPROF,
	EXPORT_JSONL
};

static const struct command command = {
	.name = "opexport",
	.usage = "--format=folded|pprof|jsonl [-o FILE] [SPECIFICATION]",
	.summary = "Writes a recording in a format that other tools read.",
	.examples = "  opexport --format=folded run.opa | flamegraph.pl > run.svg\n"
		    "  opexport --format=pprof -o run.pb.gz run.opa && go tool pprof run.pb.gz\n"
		    "  opexport --format=jsonl run.opa > samples.jsonl\n",
};

static const struct option_spec specs[] = {
	{"format", OPTION_FORMAT, "FORMAT",
	 "folded (flame graphs), pprof, or jsonl (a row for each sample)"},
	{"output-file", 'o', "FILE", "write to FILE; - is stdout"},
	{"no-inlines", OPTION_NO_INLINES, NULL, "leave inlined functions out"},
	{0},
};

struct export_options {
	bool has_format;
	unsigned format;
	const char *output_path;
	enum attribution attribution;
};

static struct error *apply(void *settings, int key, const char *value)
{
	static const char *const formats[] = {"folded", "pprof", "jsonl", NULL};
	struct export_options *options = settings;
	if (key == 'o')
		options->output_path = value;
	if (key == OPTION_NO_INLINES)
		options->attribution = TO_CONTAINER;
	options->has_format |= key == OPTION_FORMAT;
	return key == OPTION_FORMAT
		       ? option_parse_choice("--format", value, formats, &options->format)
		       : NULL;
}

static struct error *write_profile(struct loaded_profile *loaded,
				   const struct export_options *options)
{
	static struct error *(*const writers[])(const struct export_job *) = {
		[EXPORT_FOLDED] = folded_write,
		[EXPORT_PPROF] = pprof_write,
		[EXPORT_JSONL] = jsonl_write,
	};
	AUTO(view_deinit) struct view view;
	view_init_filtered(&view, &loaded->symbolizer, options->attribution);
	struct output_file file = {0};
	TRY(report_file_open(&file, options->output_path, view.symbolizer, NULL));
	sharing_redact(loaded, NULL);
	AUTO(export_job_deinit) struct export_job job;
	export_job_init(&job, &view, loaded->loader);
	job.out = file.stream;
	job.out_name = file.shown;
	return output_file_finish(&file, writers[options->format](&job));
}

static struct error *run(struct query *query, const struct export_options *options)
{
	if (!options->has_format)
		return error_create("choose a format, as in: opexport --format=folded");
	if (options->format == EXPORT_PPROF && !options->output_path && isatty(STDOUT_FILENO))
		return error_create("a pprof file is binary, and would garble the terminal; name a "
				    "file with -o, or use a pipe");
	TRY(query_refuse_differential(query));
	query->merged |= BY_CPU | BY_TID | BY_TGID | BY_APPLICATION;
	unsigned needs = NEED_SYMBOLS | NEED_STACKS |
			 (options->format == EXPORT_FOLDED ? NEED_PROCESS_NAMES : NEED_REPLAY);
	if (options->attribution == TO_INLINED || options->format == EXPORT_PPROF)
		needs |= NEED_SOURCES;
	AUTO(loaded_profile_deinit) struct loaded_profile loaded = {0};
	TRY(profile_load(&loaded, query, &query->specification.current, needs));
	if (options->format == EXPORT_FOLDED)
		TRY(classes_check_one_event(&loaded.profile));
	return write_profile(&loaded, options);
}

int main(int argc, char **argv)
{
	(void)argc;
	struct query query = {0};
	struct export_options options = {.attribution = TO_INLINED};
	struct error *error =
		query_parse(&query, &command, (struct option_group){specs, apply, &options},
			    WITH_SYMBOL_OPTIONS | WITH_REDACT_OPTION, argv);
	if (!error && !query.is_answered)
		error = run(&query, &options);
	return query_finish(&query, error);
}
