#include "record/opimport/perf/events.h"

#include <inttypes.h>
#include <sys/param.h>

#include "format/archive/types.h"
#include "format/base/map.h"
#include "record/events/generic.h"

enum {
	NS_IN_SECOND = 1000000000
};

/* On a hybrid CPU, the upper half of a generic event's code says which type of core counts it. */
static const struct generic_event *generic_of(const struct perf_event_attr *attr)
{
	return generic_event_with_code(attr->type, attr->config & UINT32_MAX);
}

static bool is_clock(const struct perf_event_attr *attr)
{
	const struct generic_event *generic = generic_of(attr);
	return generic && strcmp(generic_event_unit(generic), OPA_TIME_UNIT) == 0;
}

uint64_t perf_event_weight(const struct perf_event_attr *attr)
{
	if (attr->freq)
		return is_clock(attr) ? NS_IN_SECOND / MAX(attr->sample_freq, 1) : 1;
	return MAX(attr->sample_period, 1);
}

static const char *perfs_name(struct perf_header *header, const struct perf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	const struct generic_event *generic = generic_of(attr);
	if (event->name || generic)
		return event->name ? event->name : generic->name;
	const char *tracepoint = map_get(&header->name_by_tracepoint, attr->config).pointer;
	if (attr->type == PERF_TYPE_TRACEPOINT && tracepoint)
		return tracepoint;
	return arena_take(&header->arena, attr->type == PERF_TYPE_RAW
						  ? mem_printf("r%" PRIx64, (uint64_t)attr->config)
						  : mem_printf("type%u-config%" PRIu64, attr->type,
							       (uint64_t)attr->config));
}

static const char *plain_name(struct perf_header *header, const struct perf_event *event)
{
	const struct generic_event *generic = generic_of(&event->attr);
	if (generic)
		return generic->name;
	char *name = arena_strdup(&header->arena, perfs_name(header, event));
	char *last = strrchr(name, strchr(name, '/') ? '/' : ':');
	bool is_part_of_name =
		event->attr.type == PERF_TYPE_BREAKPOINT ||
		(event->attr.type == PERF_TYPE_TRACEPOINT && last == strchr(name, ':'));
	if (last && !is_part_of_name && !last[1 + strspn(last + 1, "ukhIGHpPSDWeb")])
		last[*last == '/'] = 0;
	return name;
}

static struct opa_event describe(const struct perf_event_attr *attr, const char *name)
{
	const struct generic_event *generic = generic_of(attr);
	return (struct opa_event){
		.name = name,
		.description = generic ? generic->description : "An event that perf recorded",
		.weight_unit = generic ? generic_event_unit(generic) : "events",
		.period = !attr->freq      ? attr->sample_period
			  : is_clock(attr) ? perf_event_weight(attr)
					   : 0,
		.frequency_hz = attr->freq ? attr->sample_freq : 0,
		.counts_kernel = !attr->exclude_kernel,
		.counts_user = !attr->exclude_user,
	};
}

static bool is_on_other_cores(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
	return generic_of(a) && generic_of(a) == generic_of(b) && a->config != b->config &&
	       a->sample_period == b->sample_period && a->exclude_kernel == b->exclude_kernel &&
	       a->exclude_user == b->exclude_user;
}

struct event_table {
	struct perf_event *sources[OPA_MAX_EVENTS];
	struct opa_event stored[OPA_MAX_EVENTS];
	uint32_t count;
};

static bool add(struct perf_header *header, struct event_table *table, struct perf_event *event)
{
	event->is_stored = true;
	for (event->number = 0; event->number < table->count; event->number++)
		if (is_on_other_cores(&event->attr, &table->sources[event->number]->attr))
			return true;
	if (table->count == OPA_MAX_EVENTS)
		return false;
	table->sources[table->count] = event;
	table->stored[table->count++] = describe(&event->attr, plain_name(header, event));
	return true;
}

static bool has_namesake(const struct event_table *table, uint32_t number, uint32_t among)
{
	for (uint32_t i = 0; i < among; i++)
		if (i != number && strcmp(table->stored[i].name, table->stored[number].name) == 0)
			return true;
	return false;
}

/* Reports add up events of one name, which cycles:u and cycles:k are not meant to be. */
static void part_namesakes(struct perf_header *header, struct event_table *table)
{
	bool is_shared[OPA_MAX_EVENTS];
	for (uint32_t i = 0; i < table->count; i++)
		is_shared[i] = has_namesake(table, i, table->count);
	for (uint32_t i = 0; i < table->count; i++) {
		const char **name = &table->stored[i].name;
		if (is_shared[i])
			*name = perfs_name(header, table->sources[i]);
		if (has_namesake(table, i, i))
			*name = arena_take(&header->arena, mem_printf("%s#%u", *name, i + 1));
	}
}

/* It only brings mappings and names. */
static bool is_dummy(const struct perf_event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
}

struct error *perf_events_store(struct perf_header *header, bool is_surveyed, const char *path)
{
	if (!header->events.count)
		return error_create("%s describes no event: it is cut short or garbled", path);
	const uint64_t id_fields = PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER;
	bool needs_samples = is_surveyed && header->events.count > OPA_MAX_EVENTS;
	AUTO_FREE struct event_table *table = mem_zeroed(1, sizeof(*table));
	array_for_each(event, &header->events)
		if (!is_dummy(event) && (event->has_samples || !needs_samples) &&
		    !add(header, table, event))
			return error_create(
				"%s has more than the %d events that an archive holds%s", path,
				OPA_MAX_EVENTS,
				is_surveyed ? ""
					    : "; if fewer have samples, import it from a file");
	if (!table->count)
		add(header, table, header->events.items);
	if (table->count > 1 && !(header->events.items->attr.sample_type & id_fields))
		return error_create(
			"%s has several events, and its samples do not say which is theirs", path);
	part_namesakes(header, table);
	header->recording.event_count = table->count;
	header->recording.events =
		arena_copy(&header->arena, table->stored, table->count * sizeof(*table->stored));
	return NULL;
}
