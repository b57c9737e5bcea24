#include "tools/query/analysis/frame_filter.h"

#include "format/archive/types.h"
#include "tools/query/symbolize/names.h"

enum {
	HAS_FOCUS = 1,
	HAS_IGNORED = 2,
	IS_MATCHED = 4
};

static uint8_t match_frame(struct symbolizer *symbolizer, const struct selection *selection,
			   struct symbol *symbol)
{
	return (uint8_t)(IS_MATCHED |
			 (symbol_matches(symbolizer, symbol, &selection->texts[TAG_FOCUS])
				  ? HAS_FOCUS
				  : 0) |
			 (symbol_matches(symbolizer, symbol, &selection->texts[TAG_IGNORE])
				  ? HAS_IGNORED
				  : 0));
}

static struct error *nothing_left(const struct profile *profile, struct symbolizer *symbolizer)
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
		symbol_name(symbolizer, hottest));
}

struct error *filter_by_frames(struct profile *profile, struct symbolizer *symbolizer,
			       const struct selection *selection)
{
	AUTO_FREE uint8_t *of_symbol = mem_zeroed(profile->symbols.count, 1);
	AUTO_FREE uint8_t *of_node = mem_zeroed(profile->nodes.count, 1);
	for (size_t i = OPA_UNWIND_FIRST_TRUNCATED; i < OPA_UNWIND_COUNT; i++)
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
				of_symbol[symbol->number] =
					match_frame(symbolizer, selection, symbol);
			of_node[i] |= of_symbol[symbol->number];
		}
	}
	array_for_each(cell, &profile->cells)
		if (profile->nodes.items[cell->node].unwind_status == OPA_UNWIND_NOT_WALKED)
			notes_add(symbolizer->notes,
				  "warning: samples were recorded without call graphs, so focus: "
				  "and ignore: see only their innermost function");
	unsigned wanted = selection->texts[TAG_FOCUS].count ? HAS_FOCUS : 0;
	size_t kept = 0;
	array_for_each(cell, &profile->cells)
		if ((of_node[cell->node] & (HAS_FOCUS | HAS_IGNORED)) == wanted)
			profile->cells.items[kept++] = *cell;
	if (!kept)
		return nothing_left(profile, symbolizer);
	profile->cells.count = kept;
	return NULL;
}
