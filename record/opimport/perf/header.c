#include "record/opimport/perf/header.h"

#include "format/base/cursor.h"
#include "format/base/text.h"
#include "record/opimport/perf/stream.h"

void perf_header_deinit(struct perf_header *header)
{
	array_deinit(&header->events);
	map_deinit(&header->event_by_id);
	map_deinit(&header->name_by_tracepoint);
	interner_deinit(&header->build_paths);
	array_deinit(&header->build_ids);
	arena_deinit(&header->arena);
}

struct perf_event *perf_header_event_with_id(const struct perf_header *header, uint64_t id)
{
	uint64_t number = map_get(&header->event_by_id, id).number;
	return number ? &header->events.items[number - 1] : NULL;
}

/* perf sees to it that the id has one place for all events. 0 if there is none. */
static uint64_t id_of(const struct perf_event_attr *attr, const struct perf_event_header *record)
{
	uint64_t fields = attr->sample_type;
	bool is_sample = record->type == PERF_RECORD_SAMPLE;
	if (!(fields & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)) ||
	    !(is_sample || attr->sample_id_all))
		return 0;
	uint64_t between =
		is_sample ? PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR
			  : PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
	uint64_t distance =
		fields & PERF_SAMPLE_IDENTIFIER
			? 0
			: sizeof(uint64_t) * (uint64_t)__builtin_popcountll(fields & between);
	struct cursor c = perf_body_of(record);
	cursor_bytes(&c, is_sample ? distance : c.left - distance - sizeof(uint64_t));
	return perf_take_u64(&c);
}

struct perf_event *perf_header_event_of(const struct perf_header *header,
					const struct perf_event_header *record)
{
	struct perf_event *first = header->events.items;
	if (header->events.count <= 1)
		return first;
	/* The records that perf makes up have no id, and the layout of the first event. */
	uint64_t id = id_of(&first->attr, record);
	struct perf_event *event = id ? perf_header_event_with_id(header, id) : first;
	return event || record->type == PERF_RECORD_SAMPLE ? event : first;
}

struct identity perf_header_build_id(const struct perf_header *header, const char *path)
{
	uint32_t number;
	return interner_find(&header->build_paths, path, strlen(path), &number)
		       ? header->build_ids.items[number]
		       : (struct identity){0};
}

char *perf_kernel_part_name(const char *path)
{
	const char *base = path_base_name(path), *suffix = strstr(base, ".ko");
	if (text_starts_with(path, "[kernel.") || (path[0] != '[' && !suffix))
		return mem_strdup(PERF_KERNEL_NAME);
	char *name = suffix ? mem_printf("[%.*s]", (int)(suffix - base), base) : mem_strdup(path);
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}
