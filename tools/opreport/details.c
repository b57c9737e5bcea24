#include "tools/opreport/details.h"

#include "format/base/map.h"

static int compare_details(const void *left, const void *right)
{
	const struct detail *a = left, *b = right;
	return a->row_key != b->row_key ? COMPARE(a->row_key, b->row_key)
					: COMPARE(a->address, b->address);
}

void details_init(struct details *details, const struct report *report)
{
	const struct profile *profile = report->profile;
	*details = (struct details){.tally.width = report->width};
	array_for_each(cell, &report->view.cells) {
		const struct location *location = cell_leaf(profile, cell);
		uint64_t key = report_cell_key(report, cell);
		if (tally_add_cell(&details->tally,
				   map_pair((uint32_t)(key >> 32), location->number), profile,
				   cell) == details->sorted.count)
			array_push(&details->sorted,
				   (struct detail){key,
						   image_address(location->image, location->offset),
						   location->frames[0].at, NULL});
	}
	for (size_t i = 0; i < details->sorted.count; i++)
		details->sorted.items[i].costs = tally_costs(&details->tally, i);
	array_sort(&details->sorted, compare_details);
}

void details_deinit(struct details *details)
{
	tally_deinit(&details->tally);
	array_deinit(&details->sorted);
}

size_t details_of(const struct details *details, uint64_t row_key, const struct detail **first_ret)
{
	size_t first = array_count_below(&details->sorted, row_key);
	size_t count = array_count_up_to(&details->sorted, row_key) - first;
	*first_ret = count ? &details->sorted.items[first] : NULL;
	return count;
}
