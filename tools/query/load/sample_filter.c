#include "tools/query/load/sample_filter.h"

#include <sys/param.h>

#include "format/archive/columns.h"
#include "format/archive/reader.h"
#include "format/base/text.h"
#include "tools/query/spec/options.h"
#include "tools/query/symbolize/symbolizer.h"

#define UNSELECTED UINT32_MAX

void sample_filter_init(struct sample_filter *filter, struct profile *profile,
			struct symbolizer *symbolizer, const struct selection *selection,
			unsigned needs)
{
	*filter = (struct sample_filter){.profile = profile,
					 .symbolizer = symbolizer,
					 .query = symbolizer->query,
					 .selection = selection,
					 .needs = needs};
	builder_init(&filter->builder, profile, filter->query->merged, needs);
	filter->reshaper = (struct reshaper){&filter->builder, filter->query->frames, {0}, {0}};
	filter->needs |= filter->query->frames == FRAMES_ALL ? 0 : NEED_STACKS;
}

void sample_filter_deinit(struct sample_filter *filter)
{
	builder_deinit(&filter->builder);
	reshaper_deinit(&filter->reshaper);
	array_deinit(&filter->views_by_image);
	array_deinit(&filter->images);
	array_deinit(&filter->tasks);
	array_deinit(&filter->frames);
	array_deinit(&filter->nodes);
	array_deinit(&filter->untranslated);
	array_deinit(&filter->selected_time);
	map_deinit(&filter->renamed_views);
	arena_deinit(&filter->segment_arena);
}

void sample_filter_enter_archive(struct sample_filter *filter, struct opa_reader *reader)
{
	filter->reader = reader;
	filter->recording = NULL;
	filter->segment_serial = 0;
}

void sample_filter_select_time(struct sample_filter *filter, const struct opa_recording *recording)
{
	filter->selected_time.count = 0;
	spans_add_selected(&filter->selected_time, filter->selection, recording);
	spans_join(&filter->selected_time);
}

void sample_filter_count_expansion(const struct sample_filter *filter, enum expansion_kind kind,
				   uint64_t amount)
{
	struct expansion *expansion = &filter->builder.profile->expansion;
	if (!amount || filter->builder.is_finished)
		return;
	expansion->stored = filter->size_of_earlier + opa_reader_position(filter->reader);
	expansion_add(expansion, kind, amount);
}

static bool are_twins(const struct opa_event *a, const struct opa_event *b)
{
	return a->unit_mask == b->unit_mask && strcmp(a->name, b->name) == 0;
}

/* As in struct event. */
static uint32_t twin_of(const struct opa_recording *recording, size_t number)
{
	uint32_t twin = 0, count = 0;
	for (size_t i = 0; i < recording->event_count; i++) {
		count += are_twins(&recording->events[i], &recording->events[number]);
		twin = i == number ? count : twin;
	}
	return count > 1 ? twin : 0;
}

static bool allows_event(const struct selection *selection, const struct opa_recording *recording,
			 size_t number)
{
	const struct opa_event *event = &recording->events[number];
	AUTO_FREE char *as_twin = mem_printf("%s#%u", event->name, twin_of(recording, number));
	/* The period of a clock is a little off the frequency, which is what users know. */
	uint64_t nominal_period = event->frequency_hz && opa_event_is_time(event)
					  ? 1000000000 / event->frequency_hz
					  : event->period;
	return selection_allows_text(selection, TAG_HOST, recording->host) &&
	       (selection_allows_event(selection, event->name) ||
		(twin_of(recording, number) && selection_allows_event(selection, as_twin))) &&
	       (selection_allows_number(selection, TAG_COUNT, event->period) ||
		selection_allows_number(selection, TAG_COUNT, nominal_period)) &&
	       selection_allows_number(selection, TAG_UNIT_MASK, event->unit_mask);
}

/* Gives the builder's number of each event, or UNSELECTED. Twins count the same thing twice. */
static void number_events(struct sample_filter *filter, const struct opa_recording *recording,
			  uint32_t ret[OPA_MAX_EVENTS])
{
	for (size_t i = 0; i < recording->event_count; i++) {
		const struct opa_event *event = &recording->events[i];
		uint32_t rank = 0;
		for (size_t j = 0; j < i; j++)
			rank += ret[j] != UNSELECTED && are_twins(&recording->events[j], event);
		ret[i] = allows_event(filter->selection, recording, i)
				 ? builder_event_number(&filter->builder, event, rank)
				 : UNSELECTED;
	}
}

void sample_filter_list_events(struct sample_filter *filter, const struct opa_recording *recording,
			       struct id_list *ret)
{
	uint32_t numbers[OPA_MAX_EVENTS];
	number_events(filter, recording, numbers);
	for (size_t i = 0; i < recording->event_count; i++) {
		bool is_listed = numbers[i] == UNSELECTED;
		array_for_each(number, ret)
			is_listed |= *number == numbers[i];
		if (!is_listed && ret->count < OPA_MAX_EVENTS)
			array_push(ret, numbers[i]);
	}
}

static void enter_events(struct sample_filter *filter, const struct opa_recording *recording)
{
	uint32_t numbers[OPA_MAX_EVENTS];
	number_events(filter, recording, numbers);
	for (size_t i = 0; i < recording->event_count; i++) {
		const struct opa_event *stored = &recording->events[i];
		struct event_view *view = &filter->events[i];
		*view = (struct event_view){.samples_a_second = (double)stored->frequency_hz};
		if (stored->interval_ns)
			view->samples_a_second = 1e9 / (double)stored->interval_ns;
		if (numbers[i] == UNSELECTED)
			continue;
		view->event = builder_event(&filter->builder, numbers[i], stored);
		/* Only its stack tells whether a wait is idle. */
		filter->needs |= stored->is_elapsed ? NEED_STACKS : 0;
		if (!view->event->twin)
			view->event->twin = twin_of(recording, i);
	}
}

static void enter_recording(struct sample_filter *filter, const struct opa_recording *recording)
{
	struct profile *profile = filter->profile;
	const struct selection *selection = filter->selection;
	filter->recording = filter->builder.jit.recording = recording;
	if (!profile->vmlinux && *recording->vmlinux &&
	    selection_allows_text(selection, TAG_HOST, recording->host))
		profile->vmlinux = arena_strdup(&profile->arena, recording->vmlinux);
	filter->separated = filter->query->separated;
	if (!filter->separated)
		filter->separated =
			(recording->default_split & OPA_SPLIT_THREADS ? BY_TID | BY_TGID : 0U) |
			(recording->default_split & OPA_SPLIT_CPUS ? BY_CPU : 0U);
	filter->separated &= ~filter->query->merged;
	enter_events(filter, recording);
}

static void enter_segment(struct sample_filter *filter, const struct opa_segment *segment)
{
	if (segment->recording != filter->recording)
		enter_recording(filter, segment->recording);
	filter->segment_serial = segment->serial;
	map_deinit(&filter->renamed_views);
	arena_deinit(&filter->segment_arena);
	filter->images.count = filter->tasks.count = filter->frames.count = filter->nodes.count = 0;
}

static void match_image(struct sample_filter *filter, const struct opa_image *stored,
			struct image_view *view)
{
	const struct string_list *texts = filter->selection->texts;
	bool is_excluded = patterns_match_path(&texts[TAG_IMAGE_EXCLUDE], stored->path);
	sample_filter_count_expansion(filter, EXPANSION_WORK,
				      strlen(filter->recording->host) +
					      strlen(filter->recording->kernel_release));
	view->placed = builder_image(&filter->builder, filter->recording, stored);
	view->is_named_bare =
		!texts[TAG_NONE].count || patterns_match_path(&texts[TAG_NONE], stored->path);
	view->suits_as_application =
		!is_excluded &&
		(!texts[TAG_IMAGE].count || patterns_match_path(&texts[TAG_IMAGE], stored->path));
	view->suits_as_leaf = !is_excluded &&
			      !patterns_match_path(&texts[TAG_LIB_IMAGE_EXCLUDE], stored->path) &&
			      (!texts[TAG_LIB_IMAGE].count ||
			       patterns_match_path(&texts[TAG_LIB_IMAGE], stored->path));
	view->placed.image->is_selected |= view->suits_as_leaf;
	*array_slot(&filter->views_by_image, view->placed.image->number) = *view;
}

static struct image_view view_image(struct sample_filter *filter, const struct opa_image *stored)
{
	struct image_view *view = array_slot(&filter->images, stored->slot.number);
	if (!view->placed.image)
		match_image(filter, stored, view);
	return *view;
}

static struct image_view view_renamed_image(struct sample_filter *filter,
					    const struct opa_image *stored)
{
	struct image_view *view = map_get(&filter->renamed_views, (uintptr_t)stored).pointer;
	if (!view) {
		view = arena_zeroed(&filter->segment_arena, sizeof(*view));
		match_image(filter, stored, view);
		map_put_pointer(&filter->renamed_views, (uintptr_t)stored, view);
	}
	return *view;
}

/* Where there are no states, a thread is sampled only while it runs. */
static uint64_t state_of(const struct opa_task *task)
{
	return task->state ? task->state : OPA_STATE_RUNNING;
}

/* The kernel gives the file that a link leads to, and only the process's name tells of the link. */
static void match_started_name(const struct selection *selection, const struct opa_task *task,
			       struct image_view *application)
{
	const struct string_list *texts = selection->texts;
	const char *name = task->process_name;
	application->is_named_bare |= names_match_process(&texts[TAG_NONE], name);
	if (names_match_process(&texts[TAG_IMAGE], name))
		application->suits_as_application =
			!patterns_match_path(&texts[TAG_IMAGE_EXCLUDE], task->application->path);
	application->suits_as_application &= !names_match_process(&texts[TAG_IMAGE_EXCLUDE], name);
}

static struct task_view *view_task(struct sample_filter *filter, const struct opa_task *task)
{
	struct task_view *view = array_slot(&filter->tasks, task->slot.number);
	if (view->is_matched)
		return view;
	const struct selection *selection = filter->selection;
	view->is_matched = true;
	view->application = view_image(filter, task->application);
	match_started_name(selection, task, &view->application);
	view->is_process_allowed = view->application.suits_as_application &&
				   selection_allows_number(selection, TAG_TGID, task->pid) &&
				   selection_allows_number(selection, TAG_STATE, state_of(task)) &&
				   selection_allows_text(selection, TAG_COMM, task->process_name);
	view->is_allowed = view->is_process_allowed &&
			   selection_allows_number(selection, TAG_TID, task->tid) &&
			   selection_allows_text(selection, TAG_THREAD, task->thread_name);
	return view;
}

static struct frame_view *view_frame(struct sample_filter *filter,
				     const struct opa_segment *segment, uint32_t number)
{
	struct frame_view *view = &filter->frames.items[number];
	if (!view->is_matched) {
		const struct opa_frame *frame = segment->frames.items[number];
		view->is_matched = true;
		view->may_be_renamed = opa_frame_may_be_renamed(frame);
		view->image = frame->function->image->slot.number & (SEGMENT_MAX_ENTRIES - 1);
	}
	return view;
}

static const struct opa_frame *deferred_name(struct sample_filter *filter,
					     const struct opa_read_sample *read, uint32_t number)
{
	return view_frame(filter, read->segment, number)->may_be_renamed
		       ? opa_reader_rename(filter->reader, read->segment->frames.items[number],
					   &read->sample)
		       : NULL;
}

/* A location's number. */
static uint32_t translate_frame(struct sample_filter *filter, const struct opa_read_sample *read,
				uint32_t number)
{
	const struct opa_frame *frame = deferred_name(filter, read, number);
	if (frame)
		return builder_location(&filter->builder,
					view_renamed_image(filter, frame->function->image).placed,
					frame)
			->number;
	struct frame_view *view = &filter->frames.items[number];
	if (!view->location) {
		frame = read->segment->frames.items[number];
		view->location =
			1 + builder_location(&filter->builder,
					     view_image(filter, frame->function->image).placed,
					     frame)
				    ->number;
	}
	return view->location - 1;
}

static uint32_t translate_callers(struct sample_filter *filter, const struct opa_read_sample *read)
{
	const struct opa_segment *segment = read->segment;
	uint32_t number = read->callers;
	for (; number >= OPA_UNWIND_COUNT && !*array_slot(&filter->nodes, number);
	     number = segment->nodes.items[number].parent)
		array_push(&filter->untranslated, number);
	uint32_t node = number < OPA_UNWIND_COUNT ? number : filter->nodes.items[number];
	/* What an anonymous address means depends on the sample's process and time. */
	for (bool is_lasting = true; filter->untranslated.count;) {
		number = filter->untranslated.items[--filter->untranslated.count];
		uint32_t frame = segment->nodes.items[number].frame;
		is_lasting &= !view_frame(filter, segment, frame)->may_be_renamed;
		node = builder_node(&filter->builder, node, translate_frame(filter, read, frame));
		if (is_lasting)
			filter->nodes.items[number] = node;
	}
	return node;
}

uint32_t sample_filter_context(struct sample_filter *filter, struct task_view *view,
			       const struct opa_sample *sample)
{
	bool has_no_cpu =
		filter->is_unsampled || (sample->task->state && sample->cpu == OPA_UNKNOWN_CPU);
	int32_t cpu = !(filter->separated & BY_CPU) ? NOT_SEPARATED
		      : has_no_cpu                  ? NO_CPU
						    : sample->cpu;
	if (view->has_context && view->event == sample->event && view->cpu == cpu)
		return view->context;
	const struct sample_class sample_class = {
		.event = filter->events[sample->event].event,
		.tgid = filter->separated & (BY_TGID | BY_TID) ? (int64_t)sample->task->pid
							       : NOT_SEPARATED,
		.tid = filter->separated & BY_TID ? (int64_t)sample->task->tid : NOT_SEPARATED,
		.cpu = cpu,
		.state = filter->separated & BY_STATE
				 ? (int64_t)MIN(state_of(sample->task), OPA_STATE_COUNT)
				 : NOT_SEPARATED,
	};
	sample_filter_count_expansion(filter, EXPANSION_WORK, strlen(sample->task->process_name));
	view->has_context = true;
	view->event = sample->event;
	view->cpu = cpu;
	view->context = builder_context(
		&filter->builder, sample_class,
		filter->query->merged & BY_APPLICATION ||
				filter->recording->default_split & OPA_MERGE_APPLICATIONS
			? NULL
			: view->application.placed.image,
		filter->needs & NEED_PROCESS_NAMES ? sample->task->process_name : NULL);
	return view->context;
}

void sample_filter_count_for_event(struct sample_filter *filter, const struct opa_sample *sample,
				   struct cost cost, bool is_uneven)
{
	struct profile *profile = filter->profile;
	struct event_view *view = &filter->events[sample->event];
	struct event *event = view->event;
	event->has_varying_weights |=
		is_uneven ||
		event->total.samples * (cost.weight / cost.samples) != event->total.weight;
	cost_add(&event->total, cost);
	if (view->samples_a_second > 0 && !filter->is_unsampled) {
		event->timed_weight += (double)cost.weight;
		event->weighted_rate += cost.squares * view->samples_a_second;
	}
	if (view->is_counted)
		return;
	view->is_counted = true;
	const struct opa_recording *recording = filter->recording;
	if (recording->series)
		map_put_number(&profile->sampled_series, recording->series, true);
	if (!recording->events[sample->event].counts_kernel && !event->stored.is_elapsed)
		notes_add(&filter->query->notes,
			  "note: user space only was recorded; time in the kernel is in no count");
	if (profile->cpu_model)
		return;
	profile->cpu_model = arena_printable(&profile->arena, recording->cpu_model);
	profile->machine = arena_printable(&profile->arena, recording->machine);
	profile->cpu_khz = recording->cpu_khz;
	profile->cpu_count = recording->cpu_count;
}

static bool allows_time(const struct sample_filter *filter, const struct opa_sample *sample)
{
	if (!selection_has_time(filter->selection))
		return true;
	size_t count = array_count_up_to(&filter->selected_time, sample->time_ns);
	return count && sample->time_ns < filter->selected_time.items[count - 1].end_ns;
}

/* NULL unless all but its stack is selected. */
static struct task_view *select_sample(struct sample_filter *filter,
				       const struct opa_segment *segment,
				       const struct opa_sample *sample)
{
	if (segment->serial != filter->segment_serial)
		enter_segment(filter, segment);
	struct task_view *task = view_task(filter, sample->task);
	if (!task->is_allowed || !filter->events[sample->event].event ||
	    !selection_allows_number(filter->selection, TAG_CPU, (uint64_t)sample->cpu) ||
	    !allows_time(filter, sample))
		return NULL;
	return task;
}

static bool selects_leaf(const struct sample_filter *filter, const struct task_view *task,
			 struct image_view leaf)
{
	return leaf.suits_as_leaf && (leaf.is_named_bare || task->application.is_named_bare) &&
	       (!filter->query->exclude_dependent ||
		leaf.placed.image == task->application.placed.image);
}

struct task_view *sample_filter_sample(struct sample_filter *filter,
				       const struct opa_read_sample *read, uint32_t *node_ret)
{
	const struct opa_segment *segment = read->segment;
	filter->is_unsampled =
		read->sample.cpu == OPA_UNKNOWN_CPU &&
		segment->frames.items[read->leaf]->function->image->kind == OPA_IMAGE_UNSAMPLED;
	struct task_view *task = select_sample(filter, segment, &read->sample);
	if (!task)
		return NULL;
	(void)array_slot(&filter->frames, segment->frames.count);
	const struct opa_frame *renamed = deferred_name(filter, read, read->leaf);
	struct image_view leaf =
		renamed ? view_renamed_image(filter, renamed->function->image)
			: view_image(filter,
				     segment->images.items[filter->frames.items[read->leaf].image]);
	bool keeps_leaf = filter->query->frames == FRAMES_ALL;
	if (keeps_leaf && !selects_leaf(filter, task, leaf))
		return NULL;
	uint32_t callers = filter->needs & NEED_STACKS
				   ? translate_callers(filter, read)
				   : segment->nodes.items[read->callers].unwind_status;
	*node_ret =
		builder_node(&filter->builder, callers, translate_frame(filter, read, read->leaf));
	if (keeps_leaf && (!filter->builder.jit.has_python || filter->query->keeps_stored_frames ||
			   !(filter->needs & NEED_STACKS)))
		return task;
	*node_ret = reshaper_apply(&filter->reshaper, *node_ret);
	const struct image *image = filter->profile->nodes.items[*node_ret].location->image;
	return selects_leaf(filter, task, filter->views_by_image.items[image->number]) ? task
										       : NULL;
}

struct event *sample_filter_unsampled_event(struct sample_filter *filter,
					    const struct opa_read_sample *read)
{
	const struct opa_sample *sample = &read->sample;
	if (!filter->is_unsampled || !allows_time(filter, sample))
		return NULL;
	const struct task_view *task = view_task(filter, sample->task);
	return task->is_process_allowed ? filter->events[sample->event].event : NULL;
}

bool sample_filter_needs_only_function(void *context, const struct opa_segment *segment,
				       const struct opa_function *function)
{
	struct sample_filter *filter = context;
	if (*function->name || !(filter->needs & NEED_SYMBOLS))
		return true;
	if (segment->serial != filter->segment_serial)
		enter_segment(filter, segment);
	return !image_may_gain_names(filter->symbolizer,
				     view_image(filter, function->image).placed.image);
}

struct task_view *sample_filter_lone_frame(struct sample_filter *filter,
					   const struct opa_segment *segment,
					   const struct opa_sample *sample,
					   const struct opa_frame *leaf)
{
	filter->is_unsampled = false;
	struct task_view *task = select_sample(filter, segment, sample);
	return task && selects_leaf(filter, task, view_image(filter, leaf->function->image)) ? task
											     : NULL;
}

struct location *sample_filter_location(struct sample_filter *filter, const struct opa_frame *frame)
{
	return builder_location(&filter->builder, view_image(filter, frame->function->image).placed,
				frame);
}
