#include "record/opcontrol/plan.h"

#include <inttypes.h>

#include "format/archive/types.h"
#include "record/capture/sampler.h"
#include "record/capture/sampler_state.h"
#include "record/capture/target.h"
#include "record/events/event.h"
#include "record/events/probe.h"
#include "record/images/kernel.h"

static char *five_fields(const struct opa_event *event)
{
	return mem_printf("%s:%" PRIu64 ":%" PRIu64 ":%" PRIu64 ":%" PRIu64, event->name,
			  event->period, event->unit_mask, event->counts_kernel,
			  event->counts_user);
}

/* Five numbers cannot say "no count", nor all that the name of a mask does. */
static const char *completed(const struct event *event, struct arena *arena)
{
	const char *spec = arena_take(arena, five_fields(&event->stored));
	struct event_list parsed = {0};
	error_destroy(events_parse(spec, EVENT_SAMPLED, arena, &parsed));
	AUTO_FREE struct event *again = parsed.items;
	const struct event_code *a = event->codes, *b = again ? again->codes : NULL;
	bool is_same = b && a->type == b->type && a->config == b->config &&
		       a->config1 == b->config1 && a->config2 == b->config2;
	return is_same ? spec : event->label;
}

static struct error *parse_events(const struct settings *settings, struct recorder_request *request)
{
	array_for_each(spec, &settings->events)
		TRY(events_parse(*spec, EVENT_SAMPLED, &request->arena, &request->events));
	return NULL;
}

struct error *plan_complete_events(struct settings *settings)
{
	AUTO(recorder_request_deinit) struct recorder_request request = {0};
	TRY(parse_events(settings, &request));
	settings->events.count = 0;
	array_for_each(event, &request.events) {
		/* Permissions are left for the start to judge. */
		TRY(event_unsupported(event, probe_event(event, EVENT_SAMPLED)));
		const char *spec = arena_strdup(&settings->arena, completed(event, &request.arena));
		array_push(&settings->events, spec);
	}
	return NULL;
}

char *plan_default_event(void)
{
	/* Events on this process, which are never started. */
	const struct target target = {.kind = TARGET_COMMAND};
	AUTO(sampler_deinit) struct sampler sampler;
	struct error *error =
		sampler_init(&sampler, &(struct sampler_request){.target = &target}, NULL);
	if (error) {
		error_destroy(error);
		return mem_strdup("default");
	}
	const struct opa_event *event = &sampler.stored[0];
	return event->period ? five_fields(event)
			     : mem_printf("%s at %" PRIu64 " Hz", event->name, event->frequency_hz);
}

static uint64_t default_split(const struct settings *settings)
{
	bool has_applications = settings_number(settings, SETTING_SEPARATE_LIB) ||
				settings_number(settings, SETTING_SEPARATE_KERNEL);
	return (has_applications ? 0U : OPA_MERGE_APPLICATIONS) |
	       (settings_number(settings, SETTING_SEPARATE_THREAD) ? OPA_SPLIT_THREADS : 0U) |
	       (settings_number(settings, SETTING_SEPARATE_CPU) ? OPA_SPLIT_CPUS : 0U);
}

static void add_images(const char *list, struct notes *notes, struct recorder_request *request)
{
	char *rest = arena_strdup(&request->arena, list);
	for (const char *path; (path = strsep(&rest, ","));) {
		char *real = realpath(path, NULL);
		if (real)
			path = arena_take(&request->arena, real);
		else
			notes_add_warning(notes, error_from_errno("--image: cannot find %s", path),
					  "it is recorded only if it appears at exactly that path");
		bool is_kernel = strcmp(path, request->vmlinux) == 0;
		array_push(&request->images, is_kernel ? KERNEL_IMAGE_PATH : path);
	}
}

struct error *plan_request(const struct settings *settings, struct notes *notes,
			   struct recorder_request *ret)
{
	*ret = (struct recorder_request){
		.target.kind = TARGET_SYSTEM,
		.output = {.session_directory = settings_session_directory(settings),
			   .append = true},
		.walks_stacks = settings_walk_stacks(settings),
		.default_split = default_split(settings),
		.description = "opcontrol --start",
	};
	/* Files that OProfile wrote say so, though nobody asked. */
	if (!ret->walks_stacks)
		notes_add(notes, "the call-graph depth is set to 0, so no stacks are recorded");
	const char *vmlinux = settings_vmlinux(settings);
	if (vmlinux && !realpath(vmlinux, ret->vmlinux))
		return error_from_errno(
			"cannot use the vmlinux file %s (--no-vmlinux does without)", vmlinux);
	const char *images = settings_text(settings, SETTING_IMAGE_FILTER);
	if (images)
		add_images(images, notes, ret);
	return parse_events(settings, ret);
}
