#include "format/archive/types.h"
#include "format/base/output_file.h"
#include "tools/opreport/call_blocks.h"
#include "tools/opreport/calls.h"
#include "tools/opreport/counters.h"
#include "tools/opreport/difference.h"
#include "tools/opreport/images.h"
#include "tools/opreport/options.h"
#include "tools/opreport/pairing.h"
#include "tools/opreport/report.h"
#include "tools/opreport/summary.h"
#include "tools/opreport/symbols.h"
#include "tools/opreport/tree.h"
#include "tools/opreport/xml.h"
#include "tools/query/analysis/cost_basis.h"
#include "tools/query/load/profile_load.h"
#include "tools/query/model/classes.h"
#include "tools/query/model/profile.h"
#include "tools/query/output/report_file.h"
#include "tools/query/spec/options.h"
#include "tools/query/spec/selection.h"

enum {
	EXIT_REGRESSION = 2
};

static unsigned needs_of(const struct report_options *options)
{
	if (options->summary)
		return NEED_SYMBOLS | NEED_STACKS | NEED_SOURCES | NEED_FEWER_NOTES;
	unsigned needs = options->symbols || options->xml ? NEED_SYMBOLS : 0;
	if (options->call_graph || options->tree)
		needs |= NEED_STACKS;
	if (options->call_graph)
		needs |= NEED_ARCS;
	if (options->inlines || options->debug_info)
		needs |= NEED_SOURCES;
	if (!options->details && !options->xml && !options->sorts_by_line)
		needs |= NEED_NO_ADDRESSES;
	if (options->calls)
		needs |= NEED_RUNTIMES | NEED_STACKS | NEED_SOURCES | NEED_JIT_SOURCES_ONLY;
	if (options->counters)
		needs |= NEED_RUNTIMES;
	if (!options->query->specification.is_differential)
		needs |= NEED_NO_VARIANCES;
	return needs;
}

static struct error *load(const struct report_options *options, const struct selection *selection,
			  struct loaded_profile *loaded)
{
	TRY(profile_load(loaded, options->query, selection, needs_of(options)));
	return options->xml || options->counters || options->calls || options->format != FORMAT_TEXT
		       ? NULL
		       : classes_check_one_axis(&loaded->profile);
}

static void print_single(struct report *report)
{
	const struct report_options *options = report->options;
	if (options->summary)
		summary_print(report);
	else if (options->counters)
		counters_print(report);
	else if (options->calls)
		calls_print(report);
	else if (options->xml)
		xml_print(report);
	else if (options->tree)
		tree_print(report);
	else if (options->call_graph)
		call_blocks_print(report);
	else if (options->symbols)
		symbols_print(report);
	else
		images_print(report);
}

static struct error *run_single(const struct report_options *options)
{
	AUTO(loaded_profile_deinit) struct loaded_profile loaded = {0};
	TRY(load(options, &options->query->specification.current, &loaded));
	AUTO(report_deinit) struct report report;
	report_init(&report, options, &loaded.symbolizer);
	if (options->counters)
		TRY(counters_check(&report));
	if (options->calls)
		TRY(calls_check(&report));
	struct output_file file = {0};
	TRY(report_file_open(&file, options->output_path, report.symbolizer, NULL));
	report.out = file.stream;
	print_single(&report);
	return output_file_finish(&file, NULL);
}

/* Whatever is missing from a recording makes it look fast. */
static struct error *check_fit_to_gate(const struct query *query, const struct profile *profile,
				       const char *side)
{
	if (!profile->is_complete)
		return error_create("--fail-above gives no verdict: the %s side is damaged or "
				    "incomplete; --compare shows what there is",
				    side);
	if (profile->may_have_old_slice && query->basis == PER_SECOND)
		return error_create(
			"--fail-above gives no verdict: the %s side's cost per second is unknown; "
			"make its bundle again from the recording",
			side);
	if (profile->losses[OPA_LOST_SAMPLES] > profile->recorded_samples / 100 ||
	    profile->losses[OPA_THROTTLES] || profile->losses[OPA_LOST_SWITCHES])
		return error_create("--fail-above gives no verdict: the %s side was throttled or "
				    "lost over 1%% of its samples, or any context switch; record "
				    "again with a lower -F",
				    side);
	return NULL;
}

static struct error *run_differential(const struct report_options *options, bool *regression_ret)
{
	AUTO(loaded_profile_deinit) struct loaded_profile old_side = {0};
	AUTO(loaded_profile_deinit) struct loaded_profile new_side = {0};
	TRY(load(options, &options->query->specification.old, &old_side));
	TRY(load(options, &options->query->specification.current, &new_side));
	TRY(cost_basis_choose(options->query, &old_side.profile, &new_side.profile));
	if (options->has_fail_above) {
		TRY(check_fit_to_gate(options->query, &old_side.profile, "old"));
		TRY(check_fit_to_gate(options->query, &new_side.profile, "new"));
	}
	AUTO(report_deinit) struct report old;
	report_init(&old, options, &old_side.symbolizer);
	AUTO(report_deinit) struct report new;
	report_init(&new, options, &new_side.symbolizer);
	AUTO(pairing_deinit) struct pairing pairing;
	TRY(pairing_init(&pairing, &old, &new));
	struct output_file file = {0};
	TRY(report_file_open(&file, options->output_path, new.symbolizer, old.symbolizer));
	new.out = file.stream;
	*regression_ret = difference_print(&old, &new, &pairing);
	return output_file_finish(&file, NULL);
}

int main(int argc, char **argv)
{
	(void)argc;
	struct query query = {0};
	struct report_options options = {0};
	bool has_regression = false;
	struct error *error = report_options_parse(&options, &query, argv);
	if (!error && !query.is_answered)
		error = query.specification.is_differential
				? run_differential(&options, &has_regression)
				: run_single(&options);
	int status = query_finish(&query, error);
	return !status && has_regression ? EXIT_REGRESSION : status;
}
