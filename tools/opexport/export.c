#include "tools/opexport/export.h"

#include "tools/query/symbolize/names.h"

/* Tools would add up two functions of one name, and show a call between them as a recursion. */
void export_job_init(struct export_job *job, const struct view *view, struct loader *loader)
{
	const struct profile *profile = view->profile;
	struct symbolizer *symbolizer = view->symbolizer;
	*job = (struct export_job){profile, symbolizer, view, .loader = loader};
	array_for_each(symbol, &profile->symbols)
		if (symbol_has_namesake(symbolizer, *symbol))
			map_put_pointer(
				&job->twin_names, (*symbol)->number,
				arena_take(&symbolizer->arena,
					   mem_printf("%s [%s]", symbol_name(symbolizer, *symbol),
						      symbol_qualifier(symbolizer, *symbol))));
}

void export_job_deinit(struct export_job *job)
{
	map_deinit(&job->twin_names);
}

const char *export_frame_name(const struct export_job *job, struct symbol *symbol)
{
	const char *twin = map_get(&job->twin_names, symbol->number).pointer;
	return twin ? twin : symbol_plain_name(job->symbolizer, symbol);
}
