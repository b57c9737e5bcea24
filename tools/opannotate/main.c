#include "tools/opannotate/assembly_mode.h"
#include "tools/opannotate/listing.h"
#include "tools/opannotate/options.h"
#include "tools/opannotate/source_mode.h"
#include "tools/query/classes.h"
#include "tools/query/filters.h"
#include "tools/query/options.h"
#include "tools/query/output_tree.h"
#include "tools/query/profile.h"
#include "tools/query/profile_load.h"

static struct error *run(const struct annotate_options *options)
{
	struct query *query = options->query;
	AUTO(profile_deinit) struct profile profile = {0};
	unsigned needs = NEED_SYMBOLS | NEED_STACKS | (options->assembly ? NEED_CODE : 0U) |
			 (options->source ? NEED_SOURCES | NEED_FEWER_SOURCES : 0U);
	TRY(profile_load(&profile, query, &query->specification.current, needs));
	TRY(classes_check_one_axis(&profile));
	filter_by_leaf(&profile, CHARGE_CONTAINER);
	if (options->output_directory)
		TRY(output_tree_prepare(options->output_directory));
	AUTO(annotator_deinit) struct annotator annotator;
	annotator_init(&annotator, options, &profile);
	TRY((options->assembly ? assembly_mode_print : source_mode_print)(&annotator));
	listing_print_unsampled(&annotator);
	return NULL;
}

int main(int argc, char **argv)
{
	(void)argc;
	struct query query = {0};
	AUTO(annotate_options_deinit) struct annotate_options options = {0};
	struct error *error = annotate_options_parse(&options, &query, argv);
	if (!error && !query.is_answered)
		error = run(&options);
	return query_finish(&query, error);
}
