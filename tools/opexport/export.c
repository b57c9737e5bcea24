#include "tools/opexport/export.h"

#include <inttypes.h>

#include "tools/query/names.h"

static void qualify(struct export_job *job, struct symbol *symbol)
{
	struct profile *profile = job->profile;
	if (!map_get(&job->twin_names, symbol->number).pointer)
		map_put_pointer(&job->twin_names, symbol->number,
				arena_take(&profile->arena,
					   mem_printf("%s [%s]", symbol_name(profile, symbol),
						      symbol_qualifier(profile, symbol))));
}

/* Tools would add up two functions of one name, and show a call between them as a recursion. */
void export_job_init(struct export_job *job, struct profile *profile, enum charging charging)
{
	*job = (struct export_job){.profile = profile, .charging = charging};
	AUTO(interner_deinit) struct interner names = {0};
	AUTO(map_deinit) struct map first_by_name = {0};
	array_for_each(item, &profile->symbols) {
		struct symbol *symbol = *item;
		if (!symbol->size || !*symbol->raw_name)
			continue;
		uint64_t key = map_pair(symbol->image->number,
					intern(&names, symbol->raw_name, strlen(symbol->raw_name)));
		struct symbol *first = map_get(&first_by_name, key).pointer;
		if (first) {
			qualify(job, first);
			qualify(job, symbol);
		} else {
			map_put_pointer(&first_by_name, key, symbol);
		}
	}
}

void export_job_deinit(struct export_job *job)
{
	map_deinit(&job->twin_names);
}

const char *export_frame_name(const struct export_job *job, struct symbol *symbol)
{
	const char *twin = map_get(&job->twin_names, symbol->number).pointer;
	return twin ? twin : symbol_plain_name(job->profile, symbol);
}

const char *export_event_name(const struct export_job *job, const struct event *event)
{
	const struct opa_event *stored = &event->stored;
	if (!stored->unit_mask || job->profile->query->merged & BY_UNIT_MASK)
		return stored->name;
	return arena_take(&job->profile->arena,
			  mem_printf("%s:0x%" PRIx64, stored->name, stored->unit_mask));
}
