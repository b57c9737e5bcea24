#include "record/events/resolve.h"

#include <ctype.h>
#include <strings.h>

#include "format/archive/types.h"
#include "format/base/text.h"
#include "record/events/generic.h"
#include "record/events/model.h"
#include "record/events/pmu.h"

enum {
	/* Since Linux 5.13, the upper half of a generic event's config may choose a PMU. */
	PMU_TYPE_SHIFT = 32,
	HINT_MIN_LETTERS = 4
};

struct resolver {
	const char *pmu_directory;
	struct arena *arena;
	struct event *event;
	struct event_codes cores; /* of a hybrid CPU */
	struct event_codes codes;
};

static void resolver_deinit(struct resolver *resolver)
{
	event_codes_deinit(&resolver->cores);
	event_codes_deinit(&resolver->codes);
}

static struct event_code code_on_core(struct event_code core, uint32_t type, uint64_t config)
{
	core.config = config;
	if (type != PERF_TYPE_RAW) {
		core.config |= (uint64_t)core.type << PMU_TYPE_SHIFT;
		core.type = type;
	}
	return core;
}

static void add_on_every_core(struct resolver *resolver, uint32_t type, uint64_t config)
{
	if (type == PERF_TYPE_SOFTWARE || !resolver->cores.count) {
		array_push(&resolver->codes, (struct event_code){.type = type, .config = config});
		return;
	}
	array_for_each(core, &resolver->cores)
		array_push(&resolver->codes, code_on_core(*core, type, config));
}

static void use_generic(struct resolver *resolver, const struct generic_event *generic)
{
	resolver->event->stored.description = generic->description;
	resolver->event->stored.weight_unit = generic_event_unit(generic);
	add_on_every_core(resolver, generic->type, generic->config);
}

static struct error *try_model(struct resolver *resolver, const char *name, const char *mask)
{
	struct event *event = resolver->event;
	TRY(model_encode(name, mask, resolver->arena, &event->stored, &resolver->codes));
	size_t cores_covered = 0;
	array_for_each(code, &resolver->codes)
		array_for_each(core, &resolver->cores)
			if (core->type == code->type) {
				code->cpus = core->cpus;
				code->cpu_count = core->cpu_count;
				cores_covered++;
			}
	if (cores_covered && cores_covered < resolver->cores.count)
		event->remark = arena_take(
			resolver->arena,
			mem_printf("%s is counted on only some of this CPU's types of core", name));
	return NULL;
}

static const char *why_not_from_model(void)
{
	return model_has_library ? "libpfm4 has no such event for this CPU"
				 : "this opkit was built without libpfm4";
}

static struct error *use_oprofile_name(struct resolver *resolver, const char *name,
				       const char *mask)
{
	const struct oprofile_name *row = oprofile_name_find(name, mask);
	if (!row) {
		TRY(try_model(resolver, name, mask));
		if (resolver->codes.count)
			return NULL;
		return error_create("Invalid unit mask %s for event %s: the kernel's generic event "
				    "cannot honour it, and %s; give mask 0, or a raw code (rNNNN)",
				    mask, name, why_not_from_model());
	}
	if (row->is_approximate) {
		error_destroy(try_model(resolver, name, mask));
		if (resolver->codes.count)
			return NULL;
		resolver->event->remark = arena_take(
			resolver->arena,
			mem_printf(
				"%s is counted as %s, the nearest of the kernel's generic events",
				name, row->generic_name));
	}
	resolver->event->stored.unit_mask = row->mask;
	use_generic(resolver, generic_event_find(row->generic_name));
	return NULL;
}

static struct error *use_pmu_terms(struct resolver *resolver, const char *name)
{
	char *rest = arena_strdup(resolver->arena, name);
	const char *pmu = strsep(&rest, "/");
	const char *terms = strsep(&rest, "/");
	struct event_code code;
	if (!rest || *rest)
		return error_create("Cannot find event %s; a PMU's events are written PMU/NAME/",
				    name);
	if (!pmu_find(resolver->pmu_directory, pmu, resolver->arena, &code))
		return error_create("Cannot find event %s; %s has no PMU called %s", name,
				    resolver->pmu_directory, pmu);
	resolver->event->stored.description =
		arena_take(resolver->arena, mem_printf("An event of the PMU %s", pmu));
	const struct generic_event *generic = generic_event_find(terms);
	if (generic && generic->type != PERF_TYPE_SOFTWARE) {
		array_for_each(core, &resolver->cores)
			if (core->type == code.type)
				array_push(&resolver->codes,
					   code_on_core(*core, generic->type, generic->config));
		if (!resolver->cores.count && code.type == PERF_TYPE_RAW)
			use_generic(resolver, generic);
		if (resolver->codes.count)
			return NULL;
	}
	TRY(pmu_encode(resolver->pmu_directory, pmu, terms, &code));
	array_push(&resolver->codes, code);
	return pmu_describe_unit(resolver->pmu_directory, pmu, terms, resolver->arena,
				 resolver->event);
}

static bool parse_raw_code(const char *name, uint64_t *ret)
{
	if (tolower((unsigned char)name[0]) != 'r')
		return false;
	AUTO_FREE char *hex = mem_printf("0x%s", name + (strncasecmp(name, "r0x", 3) ? 1 : 3));
	return text_parse_number(hex, ret);
}

/* How many characters agree at the two ends, which is all but one or two after a slip. */
static size_t likeness(const char *typed, const char *known)
{
	size_t typed_left = strlen(typed), known_left = strlen(known), alike = 0;
	for (; typed_left && known_left && strncasecmp(typed, known, 1) == 0; alike++)
		typed++, known++, typed_left--, known_left--;
	while (typed_left && known_left &&
	       strncasecmp(typed + --typed_left, known + --known_left, 1) == 0)
		alike++;
	return alike;
}

static const char *nearest_name(const char *typed)
{
	AUTO(string_list_deinit) struct string_list names = {0};
	for (const struct generic_event *event = generic_events; event->name; event++)
		array_push(&names, event->name);
	for (const struct oprofile_name *row = oprofile_names; row->name; row++)
		array_push(&names, row->name);
	const char *nearest = NULL;
	size_t best = HINT_MIN_LETTERS - 1;
	array_for_each(name, &names) {
		size_t alike = likeness(typed, *name);
		if (alike > best && alike + 2 >= strlen(typed)) {
			best = alike;
			nearest = *name;
		}
	}
	return nearest;
}

static struct error *unknown_name(const char *name)
{
	const char *nearest = nearest_name(name);
	if (nearest)
		return error_create("Cannot find event %s; did you mean %s?", name, nearest);
	return error_create("Cannot find event %s; ophelp lists this machine's events, and %s",
			    name, why_not_from_model());
}

static struct error *find_codes(struct resolver *resolver, const char *name, const char *mask)
{
	struct opa_event *stored = &resolver->event->stored;
	const struct generic_event *generic = generic_event_find(name);
	const struct oprofile_name *row = oprofile_name_find(name, NULL);
	uint64_t number;
	/* CYCLES is a name of both. */
	if (row && (!generic || strcmp(name, row->name) == 0))
		return use_oprofile_name(resolver, name, mask);
	if (generic) {
		stored->name = generic->name;
		use_generic(resolver, generic);
	} else if (strchr(name, '/')) {
		TRY(use_pmu_terms(resolver, name));
	} else if (parse_raw_code(name, &number)) {
		stored->description = "A raw event code";
		add_on_every_core(resolver, PERF_TYPE_RAW, number);
	} else {
		TRY(try_model(resolver, name, mask));
		return resolver->codes.count ? NULL : unknown_name(name);
	}
	if (mask && (!text_parse_number(mask, &number) || number))
		return error_create("Invalid unit mask %s for event %s, which has no masks; give 0 "
				    "or leave it out",
				    mask, name);
	return NULL;
}

static void note_core_types(const struct resolver *resolver)
{
	size_t covered = 0;
	array_for_each(code, &resolver->codes)
		array_for_each(core, &resolver->cores)
			covered += code->cpus &&
				   (code->type == core->type || code->type < PERF_TYPE_MAX) &&
				   code->cpus[0] == core->cpus[0];
	resolver->event->is_by_core_type = covered && resolver->cores.count > 1;
	resolver->event->is_on_all_core_types = covered == resolver->cores.count;
}

struct error *event_resolve(const char *pmu_directory, const char *name, const char *mask,
			    struct arena *arena, struct event *event)
{
	AUTO(resolver_deinit)
	struct resolver resolver = {.pmu_directory = pmu_directory, .arena = arena, .event = event};
	pmu_list_hybrid_cores(pmu_directory, arena, &resolver.cores);
	event->stored.name = name;
	event->stored.weight_unit = "events";
	TRY(find_codes(&resolver, name, mask));
	note_core_types(&resolver);
	event->code_count = resolver.codes.count;
	event->codes =
		arena_copy(arena, resolver.codes.items, event->code_count * sizeof(*event->codes));
	if (event_is_clock(event))
		event->stored.weight_unit = OPA_TIME_UNIT;
	return NULL;
}
