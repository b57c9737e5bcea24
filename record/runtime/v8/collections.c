#include "record/runtime/v8/collections.h"

#include <sys/param.h>

#include "format/base/cursor.h"
#include "record/os/host.h"
#include "record/os/remote.h"
#include "record/runtime/v8/layout.h"

enum {
	HEAP_PAGE_SIZE = 256 << 10,
	STATE_MARK_COMPACT = 2,
	LAST_STATE = 4,
	MOST_ISOLATES = 128,
	COUNTS_SIZE = 64,
};

static const struct v8_epoch no_epoch = {.calm_from_ns = UINT64_MAX};

uint64_t v8_collections_owner(struct v8_collections *collections, uint64_t pointer)
{
	struct remote *memory = collections->heap->memory;
	const struct v8_heap_offsets *offsets = &collections->heap->layout->version.heap;
	uint64_t page = pointer - pointer % HEAP_PAGE_SIZE;
	if (offsets->page_metadata)
		page = remote_number(memory, page + offsets->page_metadata, V8_WORD);
	return remote_number(memory, page + offsets->page_owner, V8_WORD);
}

static size_t index_of(const struct v8_collections *collections, uint64_t owner)
{
	size_t i = 0;
	while (i < collections->latest.count && collections->latest.items[i].owner != owner)
		i++;
	return i;
}

struct v8_epoch v8_collections_recall(const struct v8_collections *collections, uint64_t owner)
{
	size_t i = index_of(collections, owner);
	return i < collections->latest.count ? collections->latest.items[i] : no_epoch;
}

/* V8 sets its state, counts the collection, moves objects, and clears the state, in that order. */
static bool update(struct v8_heap *heap, struct v8_epoch *epoch)
{
	const struct v8_heap_offsets *offsets = &heap->layout->version.heap;
	uint8_t bytes[COUNTS_SIZE];
	if (!epoch->owner ||
	    !remote_read(heap->memory, epoch->owner + offsets->state, bytes, sizeof(bytes)))
		return false;
	struct cursor fields = cursor_over(bytes, sizeof(bytes));
	struct cursor counts = cursor_from(fields, (uint64_t)offsets->full_count - offsets->state);
	uint32_t state = cursor_u32(&fields), full = cursor_u32(&counts), all = cursor_u32(&counts);
	if (state > LAST_STATE || full > all)
		return false;
	if (state == STATE_MARK_COMPACT)
		epoch->calm_from_ns = UINT64_MAX;
	else if (full != epoch->begun || epoch->calm_from_ns == UINT64_MAX)
		epoch->calm_from_ns = full ? host_time_ns(CLOCK_MONOTONIC) : 0;
	epoch->ended_before = epoch->ended;
	epoch->begun = full;
	epoch->ended = epoch->begun - (state == STATE_MARK_COMPACT);
	return true;
}

struct v8_epoch v8_collections_read(struct v8_collections *collections, uint64_t owner)
{
	struct v8_epoch epoch = v8_collections_recall(collections, owner);
	epoch.owner = owner;
	if (!update(collections->heap, &epoch))
		return no_epoch;
	size_t i = MIN(index_of(collections, owner), MOST_ISOLATES - 1);
	if (i == collections->latest.count)
		array_push(&collections->latest, epoch);
	memmove(collections->latest.items + 1, collections->latest.items, i * sizeof(epoch));
	return collections->latest.items[0] = epoch;
}

void v8_collections_poll(struct v8_collections *collections)
{
	array_for_each(epoch, &collections->latest)
		update(collections->heap, epoch);
}
