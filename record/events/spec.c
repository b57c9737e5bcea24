#include "record/events/spec.h"

#include <ctype.h>
#include <inttypes.h>

#include "format/archive/types.h"
#include "format/base/text.h"
#include "record/events/pmu.h"
#include "record/events/resolve.h"

enum field {
	FIELD_COUNT,
	FIELD_MASK,
	FIELD_KERNEL,
	FIELD_USER,
	FIELDS
};

/* What was left out is NULL. */
struct spec {
	const char *name;
	const char *fields[FIELDS];
	const char *modifiers;
};

static const char *syntax_of(enum event_use use)
{
	return use == EVENT_SAMPLED ? "NAME[:COUNT[:MASK[:KERNEL[:USER]]]]"
				    : "NAME[:MASK[:KERNEL[:USER]]]";
}

static size_t name_length(const char *text)
{
	const char *slash = strrchr(text, '/');
	if (slash)
		return (size_t)(slash + 1 - text);
	size_t length = strcspn(text, ":");
	/* libpfm4's PMU::NAME */
	if (text_starts_with(text + length, "::") && isalpha((unsigned char)text[length + 2]))
		length += 2 + strcspn(text + length + 2, ":");
	return length;
}

static bool consists_of(const char *text, const char *characters)
{
	return *text && !text[strspn(text, characters)];
}

static struct error *split_spec(const char *text, enum event_use use, struct arena *arena,
				struct spec *ret)
{
	size_t length = name_length(text);
	*ret = (struct spec){.name = arena_copy(arena, text, length)};
	if (!length)
		return error_create("an event has no name; write %s, with commas between events",
				    syntax_of(use));
	char *rest =
		text[length] ? arena_strdup(arena, text + length + (text[length] == ':')) : NULL;
	size_t next = use == EVENT_SAMPLED ? FIELD_COUNT : FIELD_MASK;
	for (const char *field; (field = strsep(&rest, ":"));) {
		if (!rest && next <= FIELD_KERNEL && consists_of(field, "uk"))
			ret->modifiers = field;
		else if (consists_of(field, "ukhpPGHIDSW"))
			return error_create(
				"event %s: of perf's modifiers only u and k work, at the "
				"end and in place of KERNEL and USER",
				text);
		else if (next == FIELDS)
			return error_create("event %s has too many parts; write %s", text,
					    syntax_of(use));
		else
			ret->fields[next++] = *field ? field : NULL;
	}
	return NULL;
}

static struct error *set_period(const struct spec *spec, struct event *event)
{
	const char *count = spec->fields[FIELD_COUNT];
	uint64_t *period = &event->stored.period;
	if (!count)
		return NULL;
	if (!text_parse_number(count, period) || !*period || *period > INT64_MAX)
		return error_create("Invalid count for event %s: %s is no whole number of events "
				    "between samples; write %s",
				    spec->name, count, syntax_of(EVENT_SAMPLED));
	if (*period < event_minimum_period(event))
		return error_create("Count %" PRIu64 " for event %s is below the minimum %" PRIu64,
				    *period, spec->name, event_minimum_period(event));
	return NULL;
}

static struct error *parse_mode(const struct event *event, const char *text, uint64_t *ret)
{
	*ret = 1;
	if (text && (!text_parse_number(text, ret) || *ret > 1))
		return error_create("event %s: KERNEL and USER are 0 or 1, not %s", event->label,
				    text);
	return NULL;
}

static struct error *set_modes(const struct spec *spec, struct event *event)
{
	struct opa_event *stored = &event->stored;
	TRY(parse_mode(event, spec->fields[FIELD_KERNEL], &stored->counts_kernel));
	TRY(parse_mode(event, spec->fields[FIELD_USER], &stored->counts_user));
	if (spec->modifiers) {
		stored->counts_kernel = strchr(spec->modifiers, 'k') != NULL;
		stored->counts_user = strchr(spec->modifiers, 'u') != NULL;
	}
	if (!stored->counts_kernel && !stored->counts_user)
		return error_create("event %s counts nothing; set KERNEL or USER to 1",
				    event->label);
	event->insists_on_kernel =
		stored->counts_kernel &&
		(spec->modifiers || spec->fields[FIELD_KERNEL] || !stored->counts_user);
	return NULL;
}

/* Reports would add up the samples of such a pair, and so show everything doubled. */
static bool look_alike(const struct opa_event *a, const struct opa_event *b)
{
	return strcmp(a->name, b->name) == 0 && strcmp(a->description, b->description) == 0 &&
	       a->unit_mask == b->unit_mask && a->period == b->period &&
	       a->counts_kernel == b->counts_kernel && a->counts_user == b->counts_user;
}

/* A specification that was written for sampling has its COUNT where counting has the mask. */
static struct error *blame_count(const struct spec *spec, struct error *error)
{
	const char *mask = spec->fields[FIELD_MASK];
	uint64_t number;
	if (!mask || !text_parse_number(mask, &number) || number <= UINT8_MAX)
		return error;
	struct error *longer = error_create("%s (counting takes no COUNT: write %s)",
					    error->message, syntax_of(EVENT_COUNTED));
	error_destroy(error);
	return longer;
}

static struct error *add_event(const char *pmu_directory, const char *text, enum event_use use,
			       struct arena *arena, struct event_list *list)
{
	struct spec spec;
	struct event event = {.label = text};
	TRY(split_spec(text, use, arena, &spec));
	struct error *error =
		event_resolve(pmu_directory, spec.name, spec.fields[FIELD_MASK], arena, &event);
	if (error)
		return use == EVENT_COUNTED ? blame_count(&spec, error) : error;
	TRY(set_period(&spec, &event));
	TRY(set_modes(&spec, &event));
	array_for_each(earlier, list)
		if (use == EVENT_SAMPLED && look_alike(&earlier->stored, &event.stored))
			return error_create("event %s is given twice", text);
	if (list->count == EVENTS_MAX)
		return error_create("too many events; the most is %d", EVENTS_MAX);
	array_push(list, event);
	return NULL;
}

/* The commas of PMU/TERM,TERM/ do not end it. */
static size_t spec_length(const char *text)
{
	size_t length = 0;
	for (bool in_terms = false; text[length] && (in_terms || text[length] != ','); length++)
		in_terms ^= text[length] == '/';
	return length;
}

static const char *copy_trimmed(const char *text, size_t length, struct arena *arena)
{
	for (; length && isspace((unsigned char)*text); length--)
		text++;
	while (length && isspace((unsigned char)text[length - 1]))
		length--;
	return arena_copy(arena, text, length);
}

struct error *events_parse_for(const char *pmu_directory, const char *text, enum event_use use,
			       struct arena *arena, struct event_list *list)
{
	do {
		size_t length = spec_length(text);
		TRY(add_event(pmu_directory, copy_trimmed(text, length, arena), use, arena, list));
		text += length;
	} while (*text++);
	return NULL;
}

struct error *events_parse(const char *text, enum event_use use, struct arena *arena,
			   struct event_list *list)
{
	return events_parse_for(PMU_DIRECTORY, text, use, arena, list);
}
