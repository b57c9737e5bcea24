/* For builds without libpfm4. */
#include "format/archive/types.h"
#include "record/events/model.h"
#include "record/events/pmu.h"

const bool model_has_library = false;

bool model_pretend(const char *pmu)
{
	(void)pmu;
	return false;
}

void model_list(struct arena *arena, struct model_events *ret)
{
	(void)arena, (void)ret;
}

struct error *model_encode(const char *name, const char *mask, struct arena *arena,
			   struct opa_event *stored, struct event_codes *ret)
{
	(void)name, (void)mask, (void)arena, (void)stored, (void)ret;
	return NULL;
}
