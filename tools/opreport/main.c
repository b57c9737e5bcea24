#include "format/archive/types.h"
#include "format/base/output_file.h"
#include "tools/opreport/call_blocks.h"
#include "tools/opreport/calls.h"
#include "tools/opreport/counters.h"
#include "tools/opreport/difference.h"
#include "tools/opreport/options.h"
#include "tools/opreport/pairing.h"
#include "tools/opreport/report.h"
#include "tools/opreport/summary.h"
#include "tools/opreport/symbols.h"
#include "tools/opreport/tree.h"
#include "tools/opreport/xml.h"
#include "tools/query/classes.h"
#include "tools/query/cost_basis.h"
#include "tools/query/options.h"
#include "tools/query/profile.h"
#include "tools/query/profile_load.h"
#include "tools/query/report_file.h"
#include "tools/query/selection.h"

enum {
	EXIT_REGRESSION = 2
};

static unsigned needs_of(const struct report_options *options)
{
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
	return needs;
}

static struct error *load(const struct report_options *options, const struct selection *selection,
			  struct profile *profile)
{
	TRY(profile_load(profile, options->query, selection, needs_of(options)));
	return options->xml || options->counters || options->calls || options->format != FORMAT_TEXT
		       ? NULL
		       : classes_check_one_axis(profile);
}

static void print_single(struct report *report)
{
	const struct report_options *options = report->options;
	if (options->counters)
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
		summary_print(report);
}

static struct error *run_single(const struct report_options *options)
{
	AUTO(profile_deinit) struct profile profile = {0};
	TRY(load(options, &options->query->specification.current, &profile));
	struct report report = report_of(options, &profile);
	if (options->counters)
		TRY(counters_check(&report));
	if (options->calls)
		TRY(calls_check(&report));
	struct output_file file = {0};
	TRY(report_file_open(&file, options->output_path, &profile, NULL));
	report.out = file.stream;
	print_single(&report);
	return output_file_finish(&file, NULL);
}

/* Whatever is missing from a recording makes it look fast. */
static struct error *check_fit_to_gate(const struct profile *profile, const char *side)
{
	if (!profile->is_complete)
		return error_create("--fail-above gives no verdict: the %s side is damaged or "
				    "incomplete; --compare shows what there is",
				    side);
	if (profile->may_have_old_slice && profile->query->basis == PER_SECOND)
		return error_create(
			"--fail-above gives no verdict: the %s side's cost per second is unknown; "
			"make its bundle again from the recording",
			side);
	if (profile->losses[OPA_LOST_SAMPLES] > profile->recorded_samples / 100 ||
	    profile->losses[OPA_THROTTLES])
		return error_create("--fail-above gives no verdict: the %s side was throttled or "
				    "lost over 1%% of its samples; record again with a lower -F",
				    side);
	return NULL;
}

static struct error *run_differential(const struct report_options *options, bool *regression_ret)
{
	AUTO(profile_deinit) struct profile old_profile = {0};
	AUTO(profile_deinit) struct profile new_profile = {0};
	TRY(load(options, &options->query->specification.old, &old_profile));
	TRY(load(options, &options->query->specification.current, &new_profile));
	TRY(cost_basis_choose(options->query, &old_profile, &new_profile));
	if (options->has_fail_above) {
		TRY(check_fit_to_gate(&old_profile, "old"));
		TRY(check_fit_to_gate(&new_profile, "new"));
	}
	struct report old = report_of(options, &old_profile);
	struct report new = report_of(options, &new_profile);
	AUTO(pairing_deinit) struct pairing pairing;
	TRY(pairing_init(&pairing, &old, &new));
	struct output_file file = {0};
	TRY(report_file_open(&file, options->output_path, &new_profile, &old_profile));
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
