#include "tools/query/analysis/places.h"

#include "tools/query/model/stack_frames.h"

enum {
	NO_PLACE = 0
};

struct charger {
	struct places *places;
	place_finder *find;
	void *context;
	/* For each location that has been met: one more than the row of each of its frames. */
	uint32_t **rows_of_location;
	ARRAY(const struct cell *) last_cell_of_row;
	struct shown_frames frames;
	struct arena arena;
};

static const uint32_t *rows_of(struct charger *charger, const struct location *location)
{
	uint32_t **rows = &charger->rows_of_location[location->number];
	if (*rows)
		return *rows;
	*rows = arena_zeroed(&charger->arena, location->frame_count * sizeof(**rows));
	for (size_t i = 0; i < location->frame_count; i++) {
		uint64_t key;
		if (!charger->find(charger->context, location, i, &key))
			continue;
		tally_row(&charger->places->beneath, key);
		(*rows)[i] = tally_row(&charger->places->self, key) + 1;
	}
	return *rows;
}

static void charge(struct charger *charger, const struct profile *profile, const struct cell *cell)
{
	size_t column = (size_t)cell_context(profile, cell)->class_number;
	stack_frames_list(&charger->frames, profile, cell->node, TO_INLINED);
	array_for_each(frame, &charger->frames) {
		uint32_t place = rows_of(charger, frame->location)[frame->index];
		if (place == NO_PLACE)
			continue;
		const struct cell **last_cell = array_slot(&charger->last_cell_of_row, place - 1);
		if (frame == charger->frames.items) {
			cost_add(&tally_costs(&charger->places->self, place - 1)[column],
				 cell->cost);
		} else if (*last_cell != cell) {
			*last_cell = cell;
			cost_add(&tally_costs(&charger->places->beneath, place - 1)[column],
				 cell->cost);
		}
	}
}

void places_init(struct places *places, const struct view *view, place_finder *find, void *context)
{
	const struct profile *profile = view->profile;
	*places = (struct places){.self.width = profile->classes.count,
				  .beneath.width = profile->classes.count};
	struct charger charger = {.places = places, .find = find, .context = context};
	charger.rows_of_location = mem_zeroed(profile->locations.count, sizeof(uint32_t *));
	array_for_each(cell, &view->cells)
		charge(&charger, profile, cell);
	free(charger.rows_of_location);
	array_deinit(&charger.last_cell_of_row);
	array_deinit(&charger.frames);
	arena_deinit(&charger.arena);
}

void places_deinit(struct places *places)
{
	tally_deinit(&places->self);
	tally_deinit(&places->beneath);
}
