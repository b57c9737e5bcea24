#include "tools/opannotate/assembly_mode.h"
#include "tools/opannotate/hot_mode.h"
#include "tools/opannotate/listing.h"
#include "tools/opannotate/options.h"
#include "tools/opannotate/source_mode.h"
#include "tools/query/analysis/view.h"
#include "tools/query/load/profile_load.h"
#include "tools/query/model/classes.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/stack_frames.h"
#include "tools/query/output/output_tree.h"
#include "tools/query/spec/options.h"

static struct error *run(const struct annotate_options *options)
{
	struct query *query = options->query;
	AUTO(loaded_profile_deinit) struct loaded_profile loaded = {0};
	unsigned needs =
		NEED_SYMBOLS | NEED_STACKS | (options->assembly ? NEED_CODE : 0U) |
		(options->source || !options->assembly ? NEED_SOURCES | NEED_FEWER_SOURCES : 0U);
	TRY(profile_load(&loaded, query, &query->specification.current, needs));
	TRY(classes_check_one_axis(&loaded.profile));
	AUTO(view_deinit) struct view view;
	view_init_filtered(&view, &loaded.symbolizer, TO_CONTAINER);
	if (options->output_directory)
		TRY(output_tree_prepare(options->output_directory));
	AUTO(annotator_deinit) struct annotator annotator;
	annotator_init(&annotator, options, &view);
	TRY((options->assembly ? assembly_mode_print
	     : options->source ? source_mode_print
			       : hot_mode_print)(&annotator));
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
