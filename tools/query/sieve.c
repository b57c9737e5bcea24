#include "tools/query/sieve.h"

#include "format/archive/columns.h"
#include "format/base/text.h"
#include "tools/query/naming.h"
#include "tools/query/options.h"

#define UNSELECTED UINT32_MAX

void sieve_init(struct sieve *sieve, struct profile *profile, const struct selection *selection,
		unsigned needs)
{
	*sieve = (struct sieve){.profile = profile, .selection = selection, .needs = needs};
	builder_init(&sieve->builder, profile, needs);
}

void sieve_deinit(struct sieve *sieve)
{
	builder_deinit(&sieve->builder);
	array_deinit(&sieve->images);
	array_deinit(&sieve->tasks);
	array_deinit(&sieve->frames);
	array_deinit(&sieve->nodes);
	array_deinit(&sieve->untranslated);
	map_deinit(&sieve->renamed_views);
	arena_deinit(&sieve->renamed_arena);
}

void sieve_enter_archive(struct sieve *sieve, struct opa_reader *reader)
{
	sieve->reader = reader;
	sieve->recording = NULL;
	sieve->segment_serial = 0;
}

void sieve_count_expansion(const struct sieve *sieve, enum expansion_kind kind, uint64_t amount)
{
	struct expansion *expansion = &sieve->builder.profile->expansion;
	if (!amount || sieve->builder.is_finished)
		return;
	expansion->stored = sieve->size_of_earlier + opa_reader_position(sieve->reader);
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
static void number_events(struct sieve *sieve, const struct opa_recording *recording,
			  uint32_t ret[OPA_MAX_EVENTS])
{
	for (size_t i = 0; i < recording->event_count; i++) {
		const struct opa_event *event = &recording->events[i];
		uint32_t rank = 0;
		for (size_t j = 0; j < i; j++)
			rank += ret[j] != UNSELECTED && are_twins(&recording->events[j], event);
		ret[i] = allows_event(sieve->selection, recording, i)
				 ? builder_event_number(&sieve->builder, event, rank)
				 : UNSELECTED;
	}
}

void sieve_list_events(struct sieve *sieve, const struct opa_recording *recording,
		       struct id_list *ret)
{
	uint32_t numbers[OPA_MAX_EVENTS];
	number_events(sieve, recording, numbers);
	for (size_t i = 0; i < recording->event_count; i++) {
		bool is_listed = numbers[i] == UNSELECTED;
		array_for_each(number, ret)
			is_listed |= *number == numbers[i];
		if (!is_listed && ret->count < OPA_MAX_EVENTS)
			array_push(ret, numbers[i]);
	}
}

static void enter_events(struct sieve *sieve, const struct opa_recording *recording)
{
	uint32_t numbers[OPA_MAX_EVENTS];
	number_events(sieve, recording, numbers);
	for (size_t i = 0; i < recording->event_count; i++) {
		const struct opa_event *stored = &recording->events[i];
		struct event_view *view = &sieve->events[i];
		*view = (struct event_view){.samples_a_second = (double)stored->frequency_hz};
		if (stored->interval_ns)
			view->samples_a_second = 1e9 / (double)stored->interval_ns;
		if (numbers[i] == UNSELECTED)
			continue;
		view->event = builder_event(&sieve->builder, numbers[i], stored);
		if (!view->event->twin)
			view->event->twin = twin_of(recording, i);
	}
}

static void enter_recording(struct sieve *sieve, const struct opa_recording *recording)
{
	struct profile *profile = sieve->profile;
	const struct selection *selection = sieve->selection;
	sieve->recording = sieve->builder.jit.recording = recording;
	if (!profile->vmlinux && *recording->vmlinux &&
	    selection_allows_text(selection, TAG_HOST, recording->host))
		profile->vmlinux = arena_strdup(&profile->arena, recording->vmlinux);
	sieve->separated = profile->query->separated;
	if (!sieve->separated)
		sieve->separated =
			(recording->default_split & OPA_SPLIT_THREADS ? BY_TID | BY_TGID : 0U) |
			(recording->default_split & OPA_SPLIT_CPUS ? BY_CPU : 0U);
	sieve->separated &= ~profile->query->merged;
	enter_events(sieve, recording);
}

static void enter_segment(struct sieve *sieve, const struct opa_segment *segment)
{
	if (segment->recording != sieve->recording)
		enter_recording(sieve, segment->recording);
	sieve->segment_serial = segment->serial;
	sieve->segments_entered++;
	map_deinit(&sieve->renamed_views);
	arena_deinit(&sieve->renamed_arena);
	sieve->images.count = sieve->tasks.count = sieve->frames.count = sieve->nodes.count = 0;
}

static void judge_image(struct sieve *sieve, const struct opa_image *stored,
			struct image_view *view)
{
	const struct string_list *texts = sieve->selection->texts;
	bool is_excluded = patterns_match_path(&texts[TAG_IMAGE_EXCLUDE], stored->path);
	sieve_count_expansion(sieve, EXPANSION_WORK,
			      strlen(sieve->recording->host) +
				      strlen(sieve->recording->kernel_release));
	view->placed = builder_image(&sieve->builder, sieve->recording, stored);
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
}

static struct image_view view_image(struct sieve *sieve, const struct opa_image *stored)
{
	struct image_view *view = array_slot(&sieve->images, stored->slot.number);
	if (!view->placed.image)
		judge_image(sieve, stored, view);
	return *view;
}

static struct image_view view_renamed_image(struct sieve *sieve, const struct opa_image *stored)
{
	struct image_view *view = map_get(&sieve->renamed_views, (uintptr_t)stored).pointer;
	if (!view) {
		view = arena_zeroed(&sieve->renamed_arena, sizeof(*view));
		judge_image(sieve, stored, view);
		map_put_pointer(&sieve->renamed_views, (uintptr_t)stored, view);
	}
	return *view;
}

static struct task_view *view_task(struct sieve *sieve, const struct opa_task *task)
{
	struct task_view *view = array_slot(&sieve->tasks, task->slot.number);
	if (view->is_judged)
		return view;
	const struct selection *selection = sieve->selection;
	view->is_judged = true;
	view->application = view_image(sieve, task->application);
	view->is_process_allowed = view->application.suits_as_application &&
				   selection_allows_number(selection, TAG_TGID, task->pid) &&
				   selection_allows_text(selection, TAG_COMM, task->process_name);
	view->is_allowed = view->is_process_allowed &&
			   selection_allows_number(selection, TAG_TID, task->tid) &&
			   selection_allows_text(selection, TAG_THREAD, task->thread_name);
	return view;
}

static struct frame_view *view_frame(struct sieve *sieve, const struct opa_segment *segment,
				     uint32_t number)
{
	struct frame_view *view = &sieve->frames.items[number];
	if (!view->is_judged) {
		const struct opa_frame *frame = segment->frames.items[number];
		view->is_judged = true;
		view->may_be_renamed = opa_frame_may_be_renamed(frame);
		view->image = frame->function->image->slot.number & (SEGMENT_MAX_ENTRIES - 1);
	}
	return view;
}

static const struct opa_frame *late_name(struct sieve *sieve, const struct opa_read_sample *read,
					 uint32_t number)
{
	return view_frame(sieve, read->segment, number)->may_be_renamed
		       ? opa_reader_rename(sieve->reader, read->segment->frames.items[number],
					   &read->sample)
		       : NULL;
}

/* A location's number. */
static uint32_t translate_frame(struct sieve *sieve, const struct opa_read_sample *read,
				uint32_t number)
{
	const struct opa_frame *frame = late_name(sieve, read, number);
	if (frame)
		return builder_location(&sieve->builder,
					view_renamed_image(sieve, frame->function->image).placed,
					frame)
			->number;
	struct frame_view *view = &sieve->frames.items[number];
	if (!view->location) {
		frame = read->segment->frames.items[number];
		view->location =
			1 + builder_location(&sieve->builder,
					     view_image(sieve, frame->function->image).placed,
					     frame)
				    ->number;
	}
	return view->location - 1;
}

static uint32_t translate_callers(struct sieve *sieve, const struct opa_read_sample *read)
{
	const struct opa_segment *segment = read->segment;
	uint32_t number = read->callers;
	for (; number >= OPA_UNWIND_COUNT && !*array_slot(&sieve->nodes, number);
	     number = segment->nodes.items[number].parent)
		array_push(&sieve->untranslated, number);
	uint32_t node = number < OPA_UNWIND_COUNT ? number : sieve->nodes.items[number];
	/* What an anonymous address means depends on the sample's process and time. */
	for (bool is_lasting = true; sieve->untranslated.count;) {
		number = sieve->untranslated.items[--sieve->untranslated.count];
		uint32_t frame = segment->nodes.items[number].frame;
		is_lasting &= !view_frame(sieve, segment, frame)->may_be_renamed;
		node = builder_node(&sieve->builder, node, translate_frame(sieve, read, frame));
		if (is_lasting)
			sieve->nodes.items[number] = node;
	}
	return node;
}

uint32_t sieve_context(struct sieve *sieve, struct task_view *view, const struct opa_sample *sample)
{
	int32_t cpu = !(sieve->separated & BY_CPU) ? NOT_SEPARATED
		      : sieve->is_unsampled        ? NO_CPU
						   : sample->cpu;
	if (view->has_context && view->event == sample->event && view->cpu == cpu)
		return view->context;
	const struct sample_class sample_class = {
		.event = sieve->events[sample->event].event,
		.tgid = sieve->separated & (BY_TGID | BY_TID) ? (int64_t)sample->task->pid
							      : NOT_SEPARATED,
		.tid = sieve->separated & BY_TID ? (int64_t)sample->task->tid : NOT_SEPARATED,
		.cpu = cpu,
	};
	sieve_count_expansion(sieve, EXPANSION_WORK, strlen(sample->task->process_name));
	view->has_context = true;
	view->event = sample->event;
	view->cpu = cpu;
	view->context = builder_context(
		&sieve->builder, sample_class,
		sieve->profile->query->merged & BY_APPLICATION ||
				sieve->recording->default_split & OPA_MERGE_APPLICATIONS
			? NULL
			: view->application.placed.image,
		sieve->needs & NEED_PROCESS_NAMES ? sample->task->process_name : NULL);
	return view->context;
}

void sieve_count_for_event(struct sieve *sieve, const struct opa_sample *sample)
{
	struct profile *profile = sieve->profile;
	struct event_view *view = &sieve->events[sample->event];
	struct event *event = view->event;
	event->has_varying_weights |= event->total.samples * sample->weight != event->total.weight;
	struct cost cost = cost_of_sample(sample->weight);
	cost_add(&event->total, cost);
	if (view->samples_a_second > 0 && !sieve->is_unsampled) {
		event->timed_weight += (double)cost.weight;
		event->weighted_rate += cost.squares * view->samples_a_second;
	}
	if (view->is_counted)
		return;
	view->is_counted = true;
	const struct opa_recording *recording = sieve->recording;
	if (recording->series)
		map_put_number(&profile->sampled_series, recording->series, true);
	if (!recording->events[sample->event].counts_kernel)
		notes_add(&profile->query->notes,
			  "note: user space only was recorded; time in the kernel is in no count");
	if (profile->cpu_model)
		return;
	profile->cpu_model = arena_printable(&profile->arena, recording->cpu_model);
	profile->machine = arena_printable(&profile->arena, recording->machine);
	profile->cpu_khz = recording->cpu_khz;
	profile->cpu_count = recording->cpu_count;
}

static bool allows_time(const struct sieve *sieve, const struct opa_sample *sample)
{
	return selection_allows_number(sieve->selection, TAG_TIME,
				       sieve->recording->series_offset_ns + sample->time_ns);
}

/* NULL unless all but its stack is selected. */
static struct task_view *select_sample(struct sieve *sieve, const struct opa_segment *segment,
				       const struct opa_sample *sample)
{
	if (segment->serial != sieve->segment_serial)
		enter_segment(sieve, segment);
	struct task_view *task = view_task(sieve, sample->task);
	if (!task->is_allowed || !sieve->events[sample->event].event ||
	    !selection_allows_number(sieve->selection, TAG_CPU, (uint64_t)sample->cpu) ||
	    !allows_time(sieve, sample))
		return NULL;
	return task;
}

static bool selects_leaf(const struct sieve *sieve, const struct task_view *task,
			 struct image_view leaf)
{
	return leaf.suits_as_leaf && (leaf.is_named_bare || task->application.is_named_bare) &&
	       (!sieve->profile->query->exclude_dependent ||
		leaf.placed.image == task->application.placed.image);
}

struct task_view *sieve_sample(struct sieve *sieve, const struct opa_read_sample *read,
			       uint32_t *node_ret)
{
	const struct opa_segment *segment = read->segment;
	sieve->is_unsampled =
		read->sample.cpu == OPA_UNKNOWN_CPU &&
		segment->frames.items[read->leaf]->function->image->kind == OPA_IMAGE_UNSAMPLED;
	struct task_view *task = select_sample(sieve, segment, &read->sample);
	if (!task)
		return NULL;
	(void)array_slot(&sieve->frames, segment->frames.count);
	const struct opa_frame *renamed = late_name(sieve, read, read->leaf);
	struct image_view leaf =
		renamed ? view_renamed_image(sieve, renamed->function->image)
			: view_image(sieve,
				     segment->images.items[sieve->frames.items[read->leaf].image]);
	if (!selects_leaf(sieve, task, leaf))
		return NULL;
	uint32_t callers = sieve->needs & NEED_STACKS
				   ? translate_callers(sieve, read)
				   : segment->nodes.items[read->callers].unwind_status;
	*node_ret =
		builder_node(&sieve->builder, callers, translate_frame(sieve, read, read->leaf));
	return task;
}

struct event *sieve_unsampled_event(struct sieve *sieve, const struct opa_read_sample *read)
{
	const struct opa_sample *sample = &read->sample;
	if (!sieve->is_unsampled || !allows_time(sieve, sample))
		return NULL;
	const struct task_view *task = view_task(sieve, sample->task);
	return task->is_process_allowed ? sieve->events[sample->event].event : NULL;
}

bool sieve_may_blur(void *context, const struct opa_segment *segment,
		    const struct opa_function *function)
{
	struct sieve *sieve = context;
	if (*function->name || !(sieve->needs & NEED_SYMBOLS))
		return true;
	if (segment->serial != sieve->segment_serial)
		enter_segment(sieve, segment);
	return !image_may_gain_names(sieve->profile,
				     view_image(sieve, function->image).placed.image);
}

struct task_view *sieve_arc(struct sieve *sieve, const struct opa_segment *segment,
			    const struct opa_arc *stored, struct arc *ends_ret)
{
	sieve->is_unsampled = false;
	struct task_view *task = select_sample(sieve, segment, &stored->sample);
	if (!task)
		return NULL;
	struct image_view to = view_image(sieve, stored->callee->function->image);
	if (!selects_leaf(sieve, task, to))
		return NULL;
	ends_ret->callee = builder_location(&sieve->builder, to.placed, stored->callee);
	ends_ret->caller = builder_location(
		&sieve->builder, view_image(sieve, stored->caller->function->image).placed,
		stored->caller);
	return task;
}
