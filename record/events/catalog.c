#include "record/events/catalog.h"

#include <strings.h>

#include "format/archive/types.h"
#include "record/events/event.h"
#include "record/events/generic.h"
#include "record/events/pmu.h"
#include "record/events/probe.h"
#include "record/os/host.h"

static const struct {
	const char *oprofile, *libpfm;
} cpu_types[] = {
	{"i386/arch_perfmon", "ix86arch"},
	{"i386/atom", "atom"},
	{"i386/broadwell", "bdw"},
	{"i386/core_2", "core"},
	{"i386/core_i7", "nhm"},
	{"i386/goldmont", "glm"},
	{"i386/haswell", "hsw"},
	{"i386/ivybridge", "ivb"},
	{"i386/knightslanding", "knl"},
	{"i386/nehalem", "nhm"},
	{"i386/sandybridge", "snb"},
	{"i386/silvermont", "slm"},
	{"i386/skylake", "skl"},
	{"i386/westmere", "wsm"},
	{"x86-64/family10", "amd64_fam10h_barcelona"},
	{"x86-64/family11h", "amd64_fam11h_turion"},
	{"x86-64/family12h", "amd64_fam12h_llano"},
	{"x86-64/family14h", "amd64_fam14h_bobcat"},
	{"x86-64/family15h", "amd64_fam15h_interlagos"},
	{"x86-64/hammer", "amd64_k8_revg"},
};

struct error *catalog_choose_cpu(struct catalog *catalog, const char *cpu_type)
{
	if (!cpu_type) {
		struct opa_recording machine = {0};
		host_describe(&catalog->arena, &machine);
		catalog->cpu_type = machine.cpu_model;
		return NULL;
	}
	catalog->cpu_type = cpu_type;
	catalog->is_foreign = true;
	if (!model_has_library)
		return error_create(
			"--cpu-type needs libpfm4, and this opkit was built without it");
	const char *pmu = cpu_type;
	for (size_t i = 0; i < COUNT_OF(cpu_types); i++)
		if (strcasecmp(cpu_type, cpu_types[i].oprofile) == 0)
			pmu = cpu_types[i].libpfm;
	return model_pretend(pmu)
		       ? NULL
		       : error_create("unknown CPU type %s; give OProfile's name for it, "
				      "such as i386/skylake, or libpfm4's, such as icl",
				      cpu_type);
}

void catalog_deinit(struct catalog *catalog)
{
	array_deinit(&catalog->entries);
	arena_deinit(&catalog->arena);
}

/* Lists the entry if `spec` can be counted, and completes it. Returns whether it did. */
static bool offer(struct catalog *catalog, const char *spec, struct catalog_entry entry)
{
	array_for_each(listed, &catalog->entries)
		if (strcasecmp(listed->name, entry.name) == 0)
			return false;
	struct event_list events = {0};
	error_destroy(events_parse(spec, EVENT_COUNTED, &catalog->arena, &events));
	AUTO_FREE struct event *event = events.items;
	if (!event || (!catalog->is_foreign && probe_event(event, EVENT_COUNTED)))
		return false;
	/* It would open, and stay at zero. */
	if (!catalog->is_foreign && event_happens_only_in_kernel(event) && probe_own_process(true))
		return false;
	bool can_be_sampled = catalog->is_foreign || !probe_event(event, EVENT_SAMPLED);
	bool needs_mask = strcmp(spec, entry.name) != 0;
	entry.description =
		arena_take(&catalog->arena,
			   mem_printf("%s%s%s%s%s", event->stored.description,
				      event->remark ? "; " : "", event->remark ? event->remark : "",
				      needs_mask ? "; it needs a unit mask" : "",
				      can_be_sampled ? "" : "; only for ocount"));
	entry.minimum_count = event_minimum_period(event);
	if (!needs_mask)
		entry.default_mask = event->stored.unit_mask;
	array_push(&catalog->entries, entry);
	return true;
}

static void offer_name(struct catalog *catalog, const char *name)
{
	offer(catalog, name, (struct catalog_entry){.name = name});
}

static void offer_model_event(struct catalog *catalog, const struct model_event *event)
{
	const struct catalog_entry entry = {
		.name = event->name, .masks = event->masks, .mask_count = event->mask_count};
	if (offer(catalog, event->name, entry) || !event->mask_count)
		return;
	/* Some have no default mask. */
	offer(catalog,
	      arena_take(&catalog->arena, mem_printf("%s:%s", event->name, event->masks[0].name)),
	      entry);
}

struct error *catalog_fill(struct catalog *catalog)
{
	if (!catalog->is_foreign) {
		struct event_list clock = {0};
		TRY(events_parse("cpu-clock", EVENT_COUNTED, &catalog->arena, &clock));
		AUTO_FREE struct event *event = clock.items;
		int errnum = probe_event(event, EVENT_COUNTED);
		if (errnum)
			return probe_explain(event, errnum, 1);
	}
	for (const struct generic_event *event = generic_events; event->name; event++)
		if (!catalog->is_foreign || event->type == PERF_TYPE_SOFTWARE)
			offer_name(catalog, event->name);

	struct model_events model = {0};
	model_list(&catalog->arena, &model);
	array_for_each(event, &model)
		offer_model_event(catalog, event);
	array_deinit(&model);
	if (catalog->is_foreign)
		return NULL;

	for (const struct oprofile_name *row = oprofile_names; row->name; row++)
		offer_name(catalog, row->name);
	AUTO(string_list_deinit) struct string_list names = {0};
	pmu_list_events(PMU_DIRECTORY, &catalog->arena, &names);
	array_for_each(name, &names)
		offer_name(catalog, *name);
	return NULL;
}
