/* Costs by key, with a column for each class. Rows are numbered in order of first use. */
#ifndef OPKIT_MODEL_TALLY_H
#define OPKIT_MODEL_TALLY_H

#include "format/base/map.h"
#include "tools/query/model/profile.h"

/* Set `width`, and zero the rest. */
struct tally {
	size_t width;
	ARRAY(uint64_t) keys;
	ARRAY(struct cost) costs;
	struct map row_by_key;
};

void tally_deinit(struct tally *tally);

/* Adds the row if it is new, which moves the costs. */
uint32_t tally_row(struct tally *tally, uint64_t key);

static inline struct cost *tally_costs(const struct tally *tally, size_t row)
{
	return &tally->costs.items[row * tally->width];
}

/* Both return the row. */
uint32_t tally_add_cell(struct tally *tally, uint64_t key, const struct profile *profile,
			const struct cell *cell);
uint32_t tally_add(struct tally *tally, uint64_t key, const struct cost *costs);

static inline void costs_add(struct cost *sums, const struct cost *costs, size_t width)
{
	for (size_t i = 0; i < width; i++)
		cost_add(&sums[i], costs[i]);
}

bool costs_have_samples(const struct cost *costs, size_t width);
/* Dearest first: by the first class, then by the next. */
int costs_compare(const struct cost *a, const struct cost *b, size_t width);
double cost_percent(struct cost part, struct cost whole);
bool costs_reach(const struct cost *parts, const struct cost *wholes, size_t width, double percent);

#endif
