#include "record/os/maps_snapshot.h"

#include <sys/param.h>

#include "record/os/proc_files.h"

static uint64_t end_of(const struct perf_mapping *mapping)
{
	return mapping->start + mapping->size;
}

void maps_snapshot_parse(struct maps_snapshot *snapshot, char *text, uint64_t time_ns)
{
	maps_snapshot_deinit(snapshot);
	snapshot->time_ns = time_ns;
	for (struct proc_mapping found, before = {0}; proc_next_mapping(&text, &found);
	     before = found) {
		bool adjoins = found.mapping.inode && found.mapping.inode == before.mapping.inode &&
			       found.mapping.start == end_of(&before.mapping);
		if (adjoins && before.is_executable)
			array_last(&snapshot->entries)->has_neighbour = true;
		if (!found.is_executable)
			continue;
		found.mapping.path = arena_strdup(&snapshot->arena, found.mapping.path);
		array_push(&snapshot->entries, (struct maps_entry){found.mapping, adjoins});
	}
}

void maps_snapshot_deinit(struct maps_snapshot *snapshot)
{
	array_deinit(&snapshot->entries);
	arena_deinit(&snapshot->arena);
}

const struct maps_entry *maps_snapshot_find(const struct maps_snapshot *snapshot, uint64_t addr,
					    uint64_t *start, uint64_t *end)
{
	size_t begun = array_count_up_to(&snapshot->entries, addr);
	const struct maps_entry *last = begun ? &snapshot->entries.items[begun - 1] : NULL;
	if (begun && addr < end_of(&last->mapping)) {
		*start = MAX(*start, last->mapping.start);
		*end = MIN(*end, end_of(&last->mapping));
		return last;
	}
	if (begun)
		*start = MAX(*start, end_of(&last->mapping));
	if (begun < snapshot->entries.count)
		*end = MIN(*end, snapshot->entries.items[begun].mapping.start);
	return NULL;
}
