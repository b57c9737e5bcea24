#include "tools/query/filters.h"

#include "format/archive/types.h"
#include "tools/query/names.h"
#include "tools/query/options.h"

enum {
	HAS_FOCUS = 1,
	HAS_IGNORED = 2,
	IS_JUDGED = 4,
	IS_WANTED = 8
};

static uint8_t judge_frame(struct profile *profile, const struct selection *selection,
			   struct symbol *symbol)
{
	return (uint8_t)(IS_JUDGED |
			 (symbol_matches(profile, symbol, &selection->texts[TAG_FOCUS]) ? HAS_FOCUS
											: 0) |
			 (symbol_matches(profile, symbol, &selection->texts[TAG_IGNORE])
				  ? HAS_IGNORED
				  : 0));
}

static struct error *nothing_left(struct profile *profile)
{
	AUTO_FREE uint64_t *samples = mem_zeroed(profile->symbols.count, sizeof(*samples));
	struct symbol *hottest = cell_leaf(profile, profile->cells.items)->symbol;
	array_for_each(cell, &profile->cells) {
		struct symbol *symbol = cell_leaf(profile, cell)->symbol;
		samples[symbol->number] += cell->cost.samples;
		if (samples[symbol->number] > samples[hottest->number])
			hottest = symbol;
	}
	return error_create(
		"no sample files found: profile specification too strict? focus: and ignore: leave "
		"no stack; the recording holds functions such as %s (opreport -c lists all)",
		symbol_name(profile, hottest));
}

struct error *filter_by_frames(struct profile *profile, const struct selection *selection)
{
	AUTO_FREE uint8_t *of_symbol = mem_zeroed(profile->symbols.count, 1);
	AUTO_FREE uint8_t *of_node = mem_zeroed(profile->nodes.count, 1);
	for (size_t i = OPA_UNWIND_FIRST_CUT; i < OPA_UNWIND_COUNT; i++)
		of_node[i] =
			(uint8_t)((patterns_match(&selection->texts[TAG_FOCUS], TRUNCATED_NAME)
					   ? HAS_FOCUS
					   : 0) |
				  (patterns_match(&selection->texts[TAG_IGNORE], TRUNCATED_NAME)
					   ? HAS_IGNORED
					   : 0));
	for (size_t i = OPA_UNWIND_COUNT; i < profile->nodes.count; i++) {
		const struct stack_node *node = &profile->nodes.items[i];
		of_node[i] = of_node[node->parent];
		for (size_t j = 0; j < node->location->frame_count; j++) {
			struct symbol *symbol = node->location->frames[j].symbol;
			if (!of_symbol[symbol->number])
				of_symbol[symbol->number] = judge_frame(profile, selection, symbol);
			of_node[i] |= of_symbol[symbol->number];
		}
	}
	array_for_each(cell, &profile->cells)
		if (profile->nodes.items[cell->node].unwind_status == OPA_UNWIND_NOT_WALKED)
			notes_add(&profile->query->notes,
				  "warning: samples were recorded without call graphs, so focus: "
				  "and ignore: see only their innermost function");
	if (profile->arcs.count)
		notes_add(
			&profile->query->notes,
			"warning: OProfile's arcs do not say which stacks they were in, so focus: "
			"and ignore: leave them all out");
	profile->arcs.count = 0;
	unsigned wanted = selection->texts[TAG_FOCUS].count ? HAS_FOCUS : 0;
	size_t kept = 0;
	array_for_each(cell, &profile->cells)
		if ((of_node[cell->node] & (HAS_FOCUS | HAS_IGNORED)) == wanted)
			profile->cells.items[kept++] = *cell;
	if (!kept)
		return nothing_left(profile);
	profile->cells.count = kept;
	return NULL;
}

bool symbol_is_wanted(struct profile *profile, struct symbol *symbol)
{
	const struct query *query = profile->query;
	return (!query->included_symbols.count ||
		symbol_matches(profile, symbol, &query->included_symbols)) &&
	       !symbol_matches(profile, symbol, &query->excluded_symbols);
}

void filter_by_leaf(struct profile *profile, enum charging charging)
{
	AUTO_FREE uint8_t *verdicts = mem_zeroed(profile->symbols.count, 1);
	size_t kept = 0;
	array_for_each(cell, &profile->cells) {
		struct symbol *symbol = location_payer(cell_leaf(profile, cell), charging);
		if (!verdicts[symbol->number])
			verdicts[symbol->number] =
				symbol_is_wanted(profile, symbol) ? IS_WANTED : IS_JUDGED;
		if (verdicts[symbol->number] == IS_WANTED)
			profile->cells.items[kept++] = *cell;
	}
	profile->cells.count = kept;
	if (!kept)
		notes_add(&profile->query->notes,
			  "note: -i and -e leave no symbol that has samples");
}
