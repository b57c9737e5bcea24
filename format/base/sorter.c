#include "format/base/sorter.h"

void sorter_add(struct sorter *sorter, uint64_t time, void *item)
{
	array_push(&sorter->entries, (struct sorter_entry){time, sorter->arrivals++, item});
	sorter->is_sorted = false;
	if (time > sorter->latest_time)
		sorter->latest_time = time;
}

static int latest_first(const void *left, const void *right)
{
	const struct sorter_entry *a = left, *b = right;
	return a->time != b->time ? COMPARE(b->time, a->time) : COMPARE(b->arrival, a->arrival);
}

void *sorter_take(struct sorter *sorter, uint64_t horizon)
{
	if (!sorter->is_sorted)
		array_sort(&sorter->entries, latest_first);
	sorter->is_sorted = true;
	if (!sorter->entries.count || array_last(&sorter->entries)->time > horizon)
		return NULL;
	return sorter->entries.items[--sorter->entries.count].item;
}

void sorter_move(struct sorter *sorter, struct sorter *from)
{
	array_for_each(entry, &from->entries)
		sorter_add(sorter, entry->time, entry->item);
	from->entries.count = 0;
}

void sorter_deinit(struct sorter *sorter)
{
	array_deinit(&sorter->entries);
}
