#include "tools/opannotate/places.h"

#include "format/archive/types.h"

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
	for (uint32_t node = cell->node; node >= OPA_UNWIND_COUNT;
	     node = profile->nodes.items[node].parent) {
		const struct location *location = profile->nodes.items[node].location;
		const uint32_t *rows = rows_of(charger, location);
		for (size_t i = 0; i < location->frame_count; i++) {
			if (rows[i] == NO_PLACE)
				continue;
			size_t row = rows[i] - 1;
			const struct cell **last_cell = array_slot(&charger->last_cell_of_row, row);
			if (node == cell->node && i == 0) {
				cost_add(&tally_costs(&charger->places->self, row)[column],
					 cell->cost);
			} else if (*last_cell != cell) {
				*last_cell = cell;
				cost_add(&tally_costs(&charger->places->beneath, row)[column],
					 cell->cost);
			}
		}
	}
}

void places_init(struct places *places, const struct profile *profile, place_finder *find,
		 void *context)
{
	*places = (struct places){.self.width = profile->classes.count,
				  .beneath.width = profile->classes.count};
	struct charger charger = {.places = places, .find = find, .context = context};
	charger.rows_of_location = mem_zeroed(profile->locations.count, sizeof(uint32_t *));
	array_for_each(cell, &profile->cells)
		charge(&charger, profile, cell);
	free(charger.rows_of_location);
	array_deinit(&charger.last_cell_of_row);
	arena_deinit(&charger.arena);
}

void places_deinit(struct places *places)
{
	tally_deinit(&places->self);
	tally_deinit(&places->beneath);
}
