#include "tools/query/analysis/view.h"

#include "tools/query/spec/options.h"
#include "tools/query/symbolize/names.h"

enum verdict {
	UNTRIED,
	WANTED,
	UNWANTED
};

bool symbol_is_wanted(struct symbolizer *symbolizer, const struct symbol *symbol)
{
	const struct query *query = symbolizer->query;
	return (!query->included_symbols.count ||
		symbol_matches(symbolizer, symbol, &query->included_symbols)) &&
	       !symbol_matches(symbolizer, symbol, &query->excluded_symbols);
}

static void add_up(struct view *view)
{
	const struct profile *profile = view->profile;
	view->totals = mem_zeroed(profile->classes.count, sizeof(*view->totals));
	array_for_each(cell, &view->cells)
		cost_add(&view->totals[cell_context(profile, cell)->class_number], cell->cost);
}

void view_init(struct view *view, struct symbolizer *symbolizer, enum attribution attribution)
{
	*view = (struct view){symbolizer->profile, symbolizer, attribution,
			      .cells = symbolizer->profile->cells};
	add_up(view);
}

void view_init_filtered(struct view *view, struct symbolizer *symbolizer,
			enum attribution attribution)
{
	const struct profile *profile = symbolizer->profile;
	const struct query *query = symbolizer->query;
	if (!query->included_symbols.count && !query->excluded_symbols.count) {
		view_init(view, symbolizer, attribution);
		return;
	}
	*view = (struct view){profile, symbolizer, attribution, .owns_cells = true};
	AUTO_FREE uint8_t *verdicts = mem_zeroed(profile->symbols.count, 1);
	array_for_each(cell, &profile->cells) {
		const struct symbol *symbol =
			location_symbol(cell_leaf(profile, cell), attribution);
		if (verdicts[symbol->number] == UNTRIED)
			verdicts[symbol->number] =
				symbol_is_wanted(symbolizer, symbol) ? WANTED : UNWANTED;
		if (verdicts[symbol->number] == WANTED)
			array_push(&view->cells, *cell);
	}
	add_up(view);
	if (!view->cells.count)
		notes_add(symbolizer->notes, "note: -i and -e leave no symbol that has samples");
}

void view_deinit(struct view *view)
{
	if (view->owns_cells)
		array_deinit(&view->cells);
	free(view->totals);
}
