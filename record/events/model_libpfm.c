#include "record/events/model.h"

#include <perfmon/pfmlib_perf_event.h>
#include <strings.h>

#include "format/archive/types.h"
#include "format/base/text.h"
#include "record/events/event.h"
#include "record/events/pmu.h"

const bool model_has_library = true;

static bool describe_pmu(int id, pfm_pmu_info_t *ret)
{
	*ret = (pfm_pmu_info_t){.size = sizeof(*ret)};
	return pfm_initialize() == PFM_SUCCESS &&
	       pfm_get_pmu_info((pfm_pmu_t)id, ret) == PFM_SUCCESS && ret->is_present;
}

static bool describe_core_pmu(int id, pfm_pmu_info_t *ret)
{
	return describe_pmu(id, ret) && ret->type == PFM_PMU_TYPE_CORE;
}

bool model_pretend(const char *pmu)
{
	setenv("LIBPFM_FORCE_PMU", pmu, true);
	pfm_pmu_info_t info;
	for (int id = 0; id < PFM_PMU_MAX; id++)
		if (describe_core_pmu(id, &info) && strcasecmp(info.name, pmu) == 0)
			return true;
	return false;
}

static bool describe_event(int index, struct arena *arena, struct model_event *ret)
{
	pfm_event_info_t info = {.size = sizeof(info)};
	pfm_pmu_info_t pmu;
	if (index < 0 || pfm_get_event_info(index, PFM_OS_NONE, &info) != PFM_SUCCESS ||
	    !describe_pmu((int)info.pmu, &pmu))
		return false;
	*ret = (struct model_event){pmu.name, info.name, info.desc, info.code, NULL, 0};
	/* An alias takes the masks of the event that it stands for, but may not list them. */
	if (info.equiv && !strchr(info.equiv, ':')) {
		AUTO_FREE char *original = mem_printf("%s::%s", pmu.name, info.equiv);
		index = pfm_find_event(original);
		if (index < 0 || pfm_get_event_info(index, PFM_OS_NONE, &info) != PFM_SUCCESS)
			return true;
	}
	struct model_mask *masks = arena_zeroed(arena, (size_t)info.nattrs * sizeof(*masks));
	ret->masks = masks;
	for (int i = 0; i < info.nattrs; i++) {
		pfm_event_attr_info_t attr = {.size = sizeof(attr)};
		if (pfm_get_event_attr_info(index, i, PFM_OS_NONE, &attr) == PFM_SUCCESS &&
		    attr.type == PFM_ATTR_UMASK)
			masks[ret->mask_count++] =
				(struct model_mask){attr.name, attr.desc, attr.code, attr.is_dfl};
	}
	return true;
}

void model_list(struct arena *arena, struct model_events *ret)
{
	for (int id = 0; id < PFM_PMU_MAX; id++) {
		pfm_pmu_info_t pmu;
		if (!describe_core_pmu(id, &pmu))
			continue;
		struct model_event event;
		for (int i = pmu.first_event; i != -1; i = pfm_get_event_next(i))
			if (describe_event(i, arena, &event))
				array_push(ret, event);
	}
}

/* A number may be the sum of several masks. Appends ":NAME" for each, and returns their bits. */
static uint64_t spell_sum(const struct model_event *event, uint64_t sum, struct arena *arena,
			  const char **spelling)
{
	uint64_t covered = 0;
	for (size_t i = 0; i < event->mask_count; i++) {
		const struct model_mask *mask = &event->masks[i];
		if (!(mask->number & ~sum) && mask->number & ~covered) {
			*spelling = arena_take(arena, mem_printf("%s:%s", *spelling, mask->name));
			covered |= mask->number;
		}
	}
	return covered;
}

static struct error *spell_mask(const struct model_event *event, const char *text,
				struct arena *arena, const char **spelling, uint64_t *number_ret)
{
	uint64_t number = 0;
	bool is_number = text && text_parse_number(text, &number);
	*number_ret = 0;
	for (size_t i = 0; text && i < event->mask_count; i++) {
		const struct model_mask *mask = &event->masks[i];
		if (is_number ? mask->number == number : strcasecmp(mask->name, text) == 0) {
			*spelling = arena_take(arena, mem_printf("%s:%s", *spelling, mask->name));
			*number_ret = mask->number;
			return NULL;
		}
	}
	if (number)
		*number_ret = spell_sum(event, number, arena, spelling);
	if (text && (!is_number || *number_ret != number))
		return error_create("Invalid unit mask %s for event %s (ophelp lists its masks)",
				    text, event->name);
	for (size_t i = 0; !number && i < event->mask_count; i++)
		if (event->masks[i].is_default)
			*number_ret |= event->masks[i].number;
	return NULL;
}

static struct error *encode_event(const struct model_event *event, const char *mask,
				  struct arena *arena, struct opa_event *stored,
				  struct event_codes *codes)
{
	const char *spelling = arena_take(arena, mem_printf("%s::%s", event->pmu, event->name));
	uint64_t mask_number;
	TRY(spell_mask(event, mask, arena, &spelling, &mask_number));
	struct perf_event_attr attr = {.size = sizeof(attr)};
	pfm_perf_encode_arg_t result = {.attr = &attr, .size = sizeof(result)};
	int status = pfm_get_os_event_encoding(spelling, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT,
					       &result);
	if (status == PFM_ERR_UMASK && event->mask_count)
		return error_create("event %s needs a unit mask, such as %s (ophelp lists them)",
				    event->name, event->masks[0].name);
	if (status == PFM_ERR_FEATCOMB)
		return error_create(
			"libpfm4 will not combine the masks of %s; use a raw code (rNNNN)",
			spelling);
	if (status != PFM_SUCCESS)
		return error_create("libpfm4 cannot encode %s: %s", spelling, pfm_strerror(status));
	/* libpfm4 may describe one PMU twice: as a model, and as an architecture. */
	array_for_each(code, codes)
		if (code->type == attr.type)
			return NULL;
	if (!codes->count) {
		stored->description = event->description;
		stored->unit_mask = mask_number;
	}
	array_push(codes, (struct event_code){attr.type, attr.config, attr.config1, attr.config2,
					      NULL, 0});
	return NULL;
}

struct error *model_encode(const char *name, const char *mask, struct arena *arena,
			   struct opa_event *stored, struct event_codes *ret)
{
	char *dotted_mask = arena_strdup(arena, name);
	const char *bare_name = strsep(&dotted_mask, ".");
	struct model_event event;
	if (pfm_initialize() != PFM_SUCCESS)
		return NULL;
	if (dotted_mask) {
		uint64_t filler;
		if (mask && (!text_parse_number(mask, &filler) || filler))
			return error_create("event %s names its unit mask, so %s is one too many",
					    name, mask);
		mask = dotted_mask;
	}
	if (strstr(bare_name, "::"))
		return describe_event(pfm_find_event(bare_name), arena, &event)
			       ? encode_event(&event, mask, arena, stored, ret)
			       : NULL;
	struct error *error = NULL;
	for (int id = PFM_PMU_MAX - 1; id >= 0; id--) {
		pfm_pmu_info_t pmu;
		if (!describe_core_pmu(id, &pmu))
			continue;
		AUTO_FREE char *full_name = mem_printf("%s::%s", pmu.name, bare_name);
		if (!describe_event(pfm_find_event(full_name), arena, &event))
			continue;
		error_destroy(error);
		error = encode_event(&event, mask, arena, stored, ret);
	}
	if (!ret->count)
		return error;
	error_destroy(error);
	return NULL;
}
