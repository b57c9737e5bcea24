#include "tools/opview/model_load.h"

#include <math.h>

#include "format/archive/types.h"
#include "tools/opview/functions.h"
#include "tools/opview/samples.h"
#include "tools/query/analysis/cost_basis.h"
#include "tools/query/analysis/matching.h"
#include "tools/query/analysis/view.h"
#include "tools/query/load/profile_load.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/runtimes.h"
#include "tools/query/model/tally.h"
#include "tools/query/output/sharing.h"
#include "tools/query/spec/options.h"
#include "tools/query/spec/selection.h"

static void measure_heat(struct side *side)
{
	const struct profile *profile = side->view.profile;
	const struct cost *totals = side->view.totals;
	side->heat_of_location = mem_zeroed(profile->locations.count, sizeof(struct heat));
	AUTO_FREE struct heat *of_node = mem_zeroed(profile->nodes.count, sizeof(*of_node));
	array_for_each(cell, &side->view.cells) {
		struct cost whole = totals[cell_context(profile, cell)->class_number];
		of_node[cell->node].is_used = true;
		of_node[cell->node].self += cost_percent(cell->cost, whole) / 100;
	}
	for (size_t i = profile->nodes.count; i-- > OPA_UNWIND_COUNT;) {
		const struct stack_node *node = &profile->nodes.items[i];
		struct heat *heat = &side->heat_of_location[node->location->number];
		heat->is_used |= of_node[i].is_used;
		heat->self += of_node[i].self;
		heat->beneath = fmax(heat->beneath, of_node[i].beneath);
		of_node[node->parent].is_used |= of_node[i].is_used;
		of_node[node->parent].beneath += of_node[i].self + of_node[i].beneath;
	}
}

static struct error *load_side(struct model *model, int number, unsigned needs)
{
	struct specification *specification = &model->query->specification;
	struct side *side = &model->sides[number];
	TRY(profile_load(&side->loaded, model->query,
			 number == OLD ? &specification->old : &specification->current,
			 needs | NEED_SYMBOLS | NEED_STACKS | NEED_REPLAY));
	view_init_filtered(&side->view, &side->loaded.symbolizer, model->attribution);
	if (!side->view.cells.count)
		return error_create("no samples are left to show");
	measure_heat(side);
	return NULL;
}

/* NULL unless the profile has samples of it. Classes differ only in their events. */
static struct event *same_event(const struct view *view, const struct event *event)
{
	const struct profile *profile = view->profile;
	for (size_t i = 0; i < profile->classes.count; i++) {
		struct event *own = profile->classes.items[i].event;
		if (view->totals[i].samples && strcmp(own->stored.name, event->stored.name) == 0 &&
		    own->twin == event->twin &&
		    (own->stored.unit_mask == event->stored.unit_mask ||
		     view->symbolizer->query->merged & BY_UNIT_MASK))
			return own;
	}
	return NULL;
}

static struct error *list_events(struct model *model)
{
	const struct view *old = &model->sides[model->first_side].view;
	const struct view *new = &model->sides[NEW].view;
	for (int side = model->first_side; side < SIDES; side++) {
		array_for_each(item, &model->sides[side].loaded.profile.classes) {
			struct model_event event = {.of_side = {same_event(old, item->event),
								same_event(new, item->event)}};
			if (!event.of_side[OLD] != !event.of_side[NEW])
				notes_add(&model->query->notes,
					  "note: %s is left out: only one side has samples of it",
					  item->event->stored.name);
			else if (side == NEW && event.of_side[NEW])
				array_push(&model->events, event);
		}
	}
	if (model->events.count)
		return NULL;
	return error_create("the two sides have no event in common: the old one has %s, the new %s",
			    old->profile->classes.items->event->stored.name,
			    new->profile->classes.items->event->stored.name);
}

static const char *default_title(const struct model *model)
{
	array_for_each(recording, &model->recordings)
		if (recording->side == NEW && *recording->stored.command)
			return recording->stored.command;
	return "Profile";
}

struct error *model_load(struct model *model, unsigned needs)
{
	model->query->merged |= BY_CPU | BY_TID | BY_TGID | BY_APPLICATION;
	model->first_side = model->query->specification.is_differential ? OLD : NEW;
	for (int side = model->first_side; side < SIDES; side++)
		TRY(load_side(model, side, needs));
	sharing_redact(&model->sides[NEW].loaded,
		       model_is_differential(model) ? &model->sides[OLD].loaded : NULL);
	if (model_is_differential(model))
		TRY(cost_basis_choose(model->query, &model->sides[OLD].loaded.profile,
				      &model->sides[NEW].loaded.profile));
	TRY(list_events(model));
	TRY(samples_gather(model));
	for (int side = model->first_side; side < SIDES; side++)
		runtime_list_drop_false_pauses(&model->sides[side].runtimes, &model->query->notes);
	functions_gather(model);
	model->title = model->title ? model_text(model, model->title) : default_title(model);
	return NULL;
}

void model_deinit(struct model *model)
{
	for (struct side *side = model->sides; side < model->sides + SIDES; side++) {
		view_deinit(&side->view);
		loaded_profile_deinit(&side->loaded);
		free(side->heat_of_location);
		free(side->function_of_symbol);
		runtime_list_deinit(&side->runtimes);
		array_deinit(&side->recording_of_runtime);
	}
	array_deinit(&model->events);
	array_deinit(&model->functions);
	array_deinit(&model->recordings);
	array_deinit(&model->tracks);
	array_deinit(&model->samples);
	array_deinit(&model->losses);
	arena_deinit(&model->arena);
}
