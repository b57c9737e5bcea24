/* Puts items from several sources in time order. Items of equal time keep their order. */
#ifndef OPKIT_BASE_SORTER_H
#define OPKIT_BASE_SORTER_H

#include <stdbool.h>

#include "format/base/array.h"

struct sorter_entry {
	uint64_t time;
	uint64_t arrival;
	void *item;
};

/* It starts zeroed, and does not own the items. */
struct sorter {
	ARRAY(struct sorter_entry) entries; /* latest first, when sorted */
	uint64_t arrivals;
	uint64_t latest_time;
	bool is_sorted;
};

void sorter_add(struct sorter *sorter, uint64_t time, void *item);
/* Leaves `from` empty. */
void sorter_move(struct sorter *sorter, struct sorter *from);
/* Removes the earliest item, or returns NULL if there is none as early as `horizon`. */
void *sorter_take(struct sorter *sorter, uint64_t horizon);
void sorter_deinit(struct sorter *sorter);

#endif
