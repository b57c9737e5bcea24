#include "format/base/command_line.h"
#include "format/base/output_file.h"
#include "tools/opview/model.h"
#include "tools/opview/model_load.h"
#include "tools/opview/page.h"
#include "tools/opview/svg.h"
#include "tools/query/analysis/cost_basis.h"
#include "tools/query/analysis/matching.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/stack_frames.h"
#include "tools/query/output/report_file.h"
#include "tools/query/spec/options.h"

enum {
	OPTION_NO_INLINES = OPTION_TOOL,
	OPTION_NO_CODE,
	OPTION_MAX_SIZE,
	OPTION_PER,
	OPTION_TITLE
};

#define MEGABYTE 1e6

static const struct command command = {
	.name = "opview",
	.usage = "[-o FILE] [OPTIONS] [SPECIFICATION]",
	.summary = "Writes a profile as one page that works offline, or as a static flame graph.",
	.examples = "  opview -o run.html run.opa\n"
		    "  opview -o change.html { old.opa } { new.opa }\n"
		    "  opview -o graph.svg run.opa comm:java\n",
};

static const struct option_spec specs[] = {
	{"output-file", 'o', "FILE", "write to FILE (opview.html); FILE.svg is a static graph"},
	{"title", OPTION_TITLE, "TEXT", "the heading, in place of the recorded command"},
	{"no-inlines", OPTION_NO_INLINES, NULL, "leave inlined functions out"},
	{"no-code", OPTION_NO_CODE, NULL, "put no source or assembly in the page"},
	{"max-size", OPTION_MAX_SIZE, "MB", "give up detail to keep the page under this size (5)"},
	{"per", OPTION_PER, "BASIS", COST_BASIS_HELP},
	{0},
};

struct view_options {
	struct query *query;
	const char *output_path, *title;
	enum attribution attribution;
	struct page_options page;
};

static struct error *parse_size(const char *value, size_t *ret)
{
	char *end;
	double megabytes = strtod(value, &end);
	if ((*end && strcasecmp(end, "M") != 0 && strcasecmp(end, "MB") != 0) ||
	    !(megabytes >= 0.1 && megabytes <= 200))
		return error_create("--max-size=%s: give megabytes, from 0.1 to 200", value);
	*ret = (size_t)(megabytes * MEGABYTE);
	return NULL;
}

static struct error *apply(void *settings, int key, const char *value)
{
	struct view_options *options = settings;
	if (key == 'o')
		options->output_path = value;
	if (key == OPTION_TITLE)
		options->title = value;
	if (key == OPTION_NO_INLINES)
		options->attribution = TO_CONTAINER;
	if (key == OPTION_NO_CODE)
		options->page.has_listings = false;
	if (key == OPTION_PER)
		return cost_basis_parse(value, &options->query->basis);
	return key == OPTION_MAX_SIZE ? parse_size(value, &options->page.max_size) : NULL;
}

static struct error *run(struct query *query, const struct view_options *options)
{
	const char *suffix = strrchr(options->output_path, '.');
	bool is_svg = suffix && strcasecmp(suffix, ".svg") == 0;
	unsigned needs = options->attribution == TO_INLINED ? NEED_SOURCES : 0U;
	if (!is_svg && options->page.has_listings)
		needs |= NEED_SOURCES | NEED_CODE;
	AUTO(model_deinit)
	struct model model = {
		.query = query, .attribution = options->attribution, .title = options->title};
	TRY(model_load(&model, needs));
	const char *path = strcmp(options->output_path, "-") == 0 ? NULL : options->output_path;
	struct output_file file = {0};
	TRY(report_file_open(&file, path, model.sides[NEW].view.symbolizer,
			     model_is_differential(&model) ? model.sides[OLD].view.symbolizer
							   : NULL));
	if (is_svg)
		svg_write(&model, file.stream);
	else
		page_write(&model, &options->page, &file);
	TRY(output_file_finish(&file, NULL));
	if (path)
		notes_add(&query->notes, "wrote %s", path);
	return NULL;
}

int main(int argc, char **argv)
{
	(void)argc;
	struct query query = {0};
	struct view_options options = {
		.query = &query,
		.output_path = "opview.html",
		.attribution = TO_INLINED,
		.page = {(size_t)(5 * MEGABYTE), true, query_command_line(&query, "opview", argv)}};
	struct error *error =
		query_parse(&query, &command, (struct option_group){specs, apply, &options},
			    WITH_SYMBOL_OPTIONS | WITH_SOURCE_OPTIONS | WITH_REDACT_OPTION |
				    WITH_COMMAND_OPTION,
			    argv);
	if (query.redactor)
		options.page.command_line = "opview --redact";
	if (!error && !query.is_answered)
		error = run(&query, &options);
	return query_finish(&query, error);
}
