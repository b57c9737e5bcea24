#include "tools/opexport/export.h"

#include "tools/query/names.h"

/* Tools would add up two functions of one name, and show a call between them as a recursion. */
void export_job_init(struct export_job *job, struct profile *profile, enum charging charging)
{
	*job = (struct export_job){.profile = profile, .charging = charging};
	array_for_each(symbol, &profile->symbols)
		if (symbol_has_namesake(profile, *symbol))
			map_put_pointer(
				&job->twin_names, (*symbol)->number,
				arena_take(&profile->arena,
					   mem_printf("%s [%s]", symbol_name(profile, *symbol),
						      symbol_qualifier(profile, *symbol))));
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
