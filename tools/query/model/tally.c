#include "tools/query/model/tally.h"

void tally_deinit(struct tally *tally)
{
	array_deinit(&tally->keys);
	array_deinit(&tally->costs);
	map_deinit(&tally->row_by_key);
}

uint32_t tally_row(struct tally *tally, uint64_t key)
{
	uint64_t number = map_get(&tally->row_by_key, key).number;
	if (number)
		return (uint32_t)(number - 1);
	array_push(&tally->keys, key);
	for (size_t i = 0; i < tally->width; i++)
		array_push(&tally->costs, (struct cost){0});
	map_put_number(&tally->row_by_key, key, tally->keys.count);
	return (uint32_t)(tally->keys.count - 1);
}

uint32_t tally_add_cell(struct tally *tally, uint64_t key, const struct profile *profile,
			const struct cell *cell)
{
	uint32_t row = tally_row(tally, key);
	cost_add(&tally_costs(tally, row)[cell_context(profile, cell)->class_number], cell->cost);
	return row;
}

uint32_t tally_add(struct tally *tally, uint64_t key, const struct cost *costs)
{
	uint32_t row = tally_row(tally, key);
	costs_add(tally_costs(tally, row), costs, tally->width);
	return row;
}

bool costs_have_samples(const struct cost *costs, size_t width)
{
	for (size_t i = 0; i < width; i++)
		if (costs[i].samples)
			return true;
	return false;
}

int costs_compare(const struct cost *a, const struct cost *b, size_t width)
{
	for (size_t i = 0; i < width; i++)
		if (a[i].weight != b[i].weight)
			return COMPARE(b[i].weight, a[i].weight);
	return 0;
}

double cost_percent(struct cost part, struct cost whole)
{
	return whole.weight ? 100.0 * (double)part.weight / (double)whole.weight : 0;
}

bool costs_reach(const struct cost *parts, const struct cost *wholes, size_t width, double percent)
{
	for (size_t i = 0; i < width; i++)
		if (cost_percent(parts[i], wholes[i]) >= percent)
			return true;
	return false;
}
