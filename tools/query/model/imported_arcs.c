#include "tools/query/model/imported_arcs.h"

#include <inttypes.h>

struct imported_arcs *imported_arcs_ensure(struct profile *profile)
{
	if (!profile->imported_arcs)
		profile->imported_arcs = mem_zeroed(1, sizeof(*profile->imported_arcs));
	return profile->imported_arcs;
}

void imported_arcs_destroy(struct imported_arcs *arcs)
{
	if (!arcs)
		return;
	array_deinit(&arcs->list);
	interner_deinit(&arcs->keys);
	free(arcs);
}

void imported_arcs_add(struct imported_arcs *arcs, const struct imported_arc *arc)
{
	const uint32_t key[] = {arc->context, arc->caller->number, arc->callee->number};
	uint32_t number = intern(&arcs->keys, key, sizeof(key));
	if (number == arcs->list.count)
		array_push(&arcs->list, *arc);
	else
		cost_add(&arcs->list.items[number].cost, arc->cost);
}

void imported_arcs_select(struct profile *profile, bool selects_by_stack, struct notes *notes)
{
	if (!imported_arcs_of(profile)->count)
		return;
	struct imported_arc_list *list = &profile->imported_arcs->list;
	if (selects_by_stack) {
		notes_add(notes,
			  "warning: OProfile's arcs do not say which stacks they were in, so "
			  "focus: and ignore: leave them all out");
		list->count = 0;
	}
	AUTO_FREE bool *is_used = mem_zeroed(profile->classes.count, sizeof(*is_used));
	array_for_each(cell, &profile->cells)
		is_used[cell_context(profile, cell)->class_number] = true;
	size_t kept = 0;
	array_for_each(arc, list)
		if (is_used[profile->contexts.items[arc->context].class_number])
			list->items[kept++] = *arc;
	list->count = kept;
}

bool imported_arcs_explain(const struct profile *profile, uint64_t samples_without_stacks,
			   struct notes *notes)
{
	if (imported_arcs_of(profile)->count)
		notes_add(notes,
			  "note: arcs from OProfile count again at each level of a recursion, know "
			  "no inlined functions, and include samples that the selection leaves out "
			  "further down");
	else if (profile->imported_arcs && samples_without_stacks)
		notes_add(notes,
			  "note: %" PRIu64 " samples have no stacks; OProfile kept only arcs from "
			  "caller to callee, which opreport -c and opgprof show",
			  samples_without_stacks);
	return profile->imported_arcs;
}
