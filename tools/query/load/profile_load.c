#include "tools/query/load/profile_load.h"

#include "tools/query/analysis/frame_filter.h"
#include "tools/query/analysis/idle.h"
#include "tools/query/analysis/warnings.h"
#include "tools/query/load/loader.h"
#include "tools/query/model/classes.h"
#include "tools/query/model/imported_arcs.h"
#include "tools/query/model/report_budget.h"
#include "tools/query/model/runtimes.h"
#include "tools/query/spec/archives.h"
#include "tools/query/symbolize/frames.h"
#include "tools/query/symbolize/java_positions.h"
#include "tools/query/symbolize/script_symbols.h"

static void symbolize(struct profile *profile, struct symbolizer *symbolizer, unsigned needs)
{
	java_positions_drop_unproven(profile);
	if (needs & NEED_SYMBOLS)
		symbolize_unnamed(profile, symbolizer);
	if (symbolizer->query->demangling != DEMANGLE_NONE)
		script_symbols_name(profile);
	symbolize_frames(profile, symbolizer, needs);
}

struct error *profile_load(struct loaded_profile *loaded, struct query *query,
			   const struct selection *selection, unsigned needs)
{
	struct profile *profile = &loaded->profile;
	struct symbolizer *symbolizer = &loaded->symbolizer;
	TRY(archives_find(query, selection, &loaded->found));
	profile->archives = loaded->found.paths;
	profile->tree = loaded->found.tree;
	TRY(symbolizer_init(symbolizer, profile, query));

	bool filters_by_frame =
		selection->texts[TAG_FOCUS].count || selection->texts[TAG_IGNORE].count;
	unsigned read = needs;
	if (filters_by_frame)
		read = (needs & ~(unsigned)NEED_FEWER_SOURCES) | NEED_SYMBOLS | NEED_STACKS |
		       NEED_SOURCES;
	if (selection->texts[TAG_IDLE].count)
		read |= NEED_SYMBOLS |
			(read & NEED_SOURCES ? 0 : NEED_SOURCES | NEED_JIT_SOURCES_ONLY);
	loaded->loader = loader_create(profile, symbolizer, &loaded->found, selection, read);
	TRY(loader_read(loaded->loader));
	if (!(needs & NEED_REPLAY)) {
		loader_destroy(loaded->loader);
		loaded->loader = NULL;
	}
	runtime_list_drop_false_pauses(&profile->runtimes, &query->notes);
	symbolize(profile, symbolizer, read);
	TRY(report_budget_check(profile));

	TRY(idle_select(profile, symbolizer, selection));
	if (filters_by_frame)
		TRY(filter_by_frames(profile, symbolizer, selection));
	idle_suggest(profile, selection, &query->notes);
	imported_arcs_select(profile, filters_by_frame, &query->notes);
	classes_finalize(profile, query->merged & BY_UNIT_MASK);
	if (needs & NEED_STACKS)
		profile_add_truncation_marks(profile);
	TRY(report_budget_check_output(profile));
	warnings_add(symbolizer, needs | (read & NEED_STACKS));
	return NULL;
}

void loaded_profile_deinit(struct loaded_profile *loaded)
{
	loader_destroy(loaded->loader);
	symbolizer_deinit(&loaded->symbolizer);
	profile_deinit(&loaded->profile);
	found_archives_deinit(&loaded->found);
}
