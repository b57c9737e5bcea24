#include "tools/query/model/classes.h"

#include <inttypes.h>

#include "format/archive/types.h"
#include "format/base/map.h"

struct numbered_class {
	struct sample_class sample_class;
	size_t old_number;
};

static int compare_classes(const void *left, const void *right)
{
	const struct sample_class *a = left, *b = right;
	if (a->event != b->event)
		return COMPARE(a->event->number, b->event->number);
	if (a->tgid != b->tgid)
		return COMPARE(a->tgid, b->tgid);
	if (a->tid != b->tid)
		return COMPARE(a->tid, b->tid);
	return a->cpu != b->cpu ? COMPARE(a->cpu, b->cpu) : COMPARE(a->state, b->state);
}

/* Recordings that were not asked to keep something apart decide for those that were. */
static void merge_what_some_lack(struct profile *profile)
{
	bool lacks_tgid = false, lacks_tid = false, lacks_cpu = false;
	array_for_each(item, &profile->classes) {
		lacks_tgid |= item->tgid == NOT_SEPARATED;
		lacks_tid |= item->tid == NOT_SEPARATED;
		lacks_cpu |= item->cpu == NOT_SEPARATED;
	}
	array_for_each(item, &profile->classes) {
		item->tgid = lacks_tgid ? NOT_SEPARATED : item->tgid;
		item->tid = lacks_tid ? NOT_SEPARATED : item->tid;
		item->cpu = lacks_cpu ? NOT_SEPARATED : item->cpu;
	}
}

static void name_event(struct profile *profile, struct event *event, bool merges_masks)
{
	const struct opa_event *stored = &event->stored;
	const char *name = event->twin ? arena_take(&profile->arena,
						    mem_printf("%s#%u", stored->name, event->twin))
				       : stored->name;
	event->full_name = !stored->unit_mask || merges_masks
				   ? name
				   : arena_take(&profile->arena, mem_printf("%s:0x%" PRIx64, name,
									    stored->unit_mask));
}

static void label_namesakes(struct profile *profile)
{
	AUTO(interner_deinit) struct interner names = {0};
	ARRAY(struct event *) first_of_name = {0};
	array_for_each(item, &profile->classes) {
		const char *name = item->event->stored.name;
		uint32_t number = intern(&names, name, strlen(name));
		if (number == first_of_name.count)
			array_push(&first_of_name, item->event);
		struct event *first = *array_slot(&first_of_name, number);
		if (first != item->event) {
			first->label = first->full_name;
			item->event->label = item->event->full_name;
		}
	}
	array_deinit(&first_of_name);
}

void classes_finalize(struct profile *profile, bool merges_masks)
{
	merge_what_some_lack(profile);
	AUTO_FREE bool *is_used = mem_zeroed(profile->classes.count, sizeof(*is_used));
	AUTO_FREE size_t *new_numbers = mem_zeroed(profile->classes.count, sizeof(*new_numbers));
	array_for_each(cell, &profile->cells)
		is_used[cell_context(profile, cell)->class_number] = true;
	ARRAY(struct numbered_class) used = {0};
	for (size_t i = 0; i < profile->classes.count; i++)
		if (is_used[i])
			array_push(&used, (struct numbered_class){profile->classes.items[i], i});
	array_sort(&used, compare_classes);
	profile->classes.count = 0;
	array_for_each(item, &used) {
		if (item == used.items || compare_classes(item - 1, item) != 0)
			array_push(&profile->classes, item->sample_class);
		new_numbers[item->old_number] = profile->classes.count - 1;
	}
	array_for_each(context, &profile->contexts)
		context->class_number = new_numbers[context->class_number];
	array_deinit(&used);
	array_for_each(event, &profile->events)
		name_event(profile, *event, merges_masks);
	label_namesakes(profile);
}

struct variation {
	bool event, task, cpu, state;
	bool has_threads; /* that are not their process's first */
};

static struct variation variation_of(const struct profile *profile)
{
	struct variation varies = {0};
	const struct sample_class *first = profile->classes.items;
	array_for_each(other, &profile->classes) {
		varies.event |= other->event != first->event;
		varies.task |= other->tgid != first->tgid || other->tid != first->tid;
		varies.cpu |= other->cpu != first->cpu;
		varies.state |= other->state != first->state;
		varies.has_threads |= other->tid != NOT_SEPARATED && other->tid != other->tgid;
	}
	return varies;
}

enum axis classes_axis(const struct profile *profile)
{
	struct variation varies = variation_of(profile);
	if (varies.task)
		return varies.has_threads ? AXIS_TID : AXIS_TGID;
	if (varies.cpu)
		return AXIS_CPU;
	bool has_states = profile->classes.count && profile->classes.items->state != NOT_SEPARATED;
	return varies.state || (has_states && !varies.event) ? AXIS_STATE : AXIS_EVENT;
}

struct error *classes_check_one_axis(const struct profile *profile)
{
	struct variation varies = variation_of(profile);
	if (varies.event + varies.task + varies.cpu + varies.state < 2)
		return NULL;
	if (varies.state)
		return error_create(
			"the report has columns for parameter state, which conflicts "
			"with parameter %s. Suggestion: specify state:, or use --format=csv",
			varies.task  ? "tid"
			: varies.cpu ? "cpu"
				     : "event");
	const char *task = classes_axis(profile) == AXIS_TID ? "tid" : "tgid";
	const char *cure = varies.task ? task : "cpu";
	return error_create(
		"the report has columns for parameter %s, which conflicts with parameter %s. "
		"Suggestion: specify %s: or --merge %s",
		varies.task ? task : "event", varies.cpu ? "cpu" : "event", cure, cure);
}

struct error *classes_check_one_event(const struct profile *profile)
{
	const struct event *first = profile->classes.items[0].event;
	const struct event *last = array_last(&profile->classes)->event;
	if (first == last)
		return NULL;
	if (first->twin && last->twin && strcmp(first->stored.name, last->stored.name) == 0 &&
	    first->twin != last->twin)
		return error_create("%s was recorded twice, and the two do not add up; choose one, "
				    "as in 'event:%s#%u' or 'event:%s#%u'",
				    first->stored.name, first->stored.name, first->twin,
				    last->stored.name, last->twin);
	if (strcmp(first->stored.name, last->stored.name) == 0)
		return error_create("%s was recorded with several unit masks; choose one, as in "
				    "unit-mask:0x%" PRIx64 " or unit-mask:0x%" PRIx64,
				    first->stored.name, first->stored.unit_mask,
				    last->stored.unit_mask);
	return error_create(
		"several events were recorded, and they do not add up; choose one, as in "
		"event:%s or event:%s",
		first->stored.name, last->stored.name);
}

uint64_t event_period(const struct event *event)
{
	return event->stored.is_elapsed ? ELAPSED_NS_PER_COUNT
					: event->total.weight / event->total.samples;
}

double event_weight_per_second(const struct event *event)
{
	if (opa_event_is_time(&event->stored))
		return 1e9;
	/* Samples are a steady interval apart, but for the light ones that start each task. */
	return strcmp(event->stored.name, "cycles") == 0 && event->timed_weight > 0
		       ? event->weighted_rate / event->timed_weight
		       : 0;
}
