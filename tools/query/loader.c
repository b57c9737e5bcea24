#include "tools/query/loader.h"

#include <sys/param.h>

#include "format/archive/losses.h"
#include "format/base/progress.h"
#include "format/base/text.h"
#include "tools/query/builder.h"
#include "tools/query/holdings.h"
#include "tools/query/replay.h"

enum {
	SAMPLES_PER_PROGRESS = 4096
};

struct input {
	const char *path;
	uint64_t size; /* when first read: it may be growing */
};

/* Each thing in a segment is judged and translated once, when the first sample needs it. */

struct image_view {
	struct placed_image placed;
	bool is_named_bare;
	bool suits_as_application, suits_as_leaf;
};

struct task_view {
	bool is_judged, is_allowed;
	struct image_view application;
	/* Of the task's last sample. */
	bool has_context;
	uint32_t event, context;
	int32_t cpu;
};

struct event_view {
	struct event *event; /* NULL if it is not selected */
	bool is_counted;
};

struct loader {
	struct profile *profile;
	const struct selection *selection;
	unsigned needs;
	struct builder builder;

	ARRAY(struct input) inputs;
	struct opa_reader *reader;
	const char *path;
	struct interner runtime_keys; /* numbered as the profile's runtimes */
	uint64_t recordings_heard, segments_entered;
	bool is_host_allowed;

	struct replay replay;
	ARRAY(bool) kept_nodes;
	uint64_t replayed;

	const struct opa_recording *recording;
	unsigned separated;
	struct event_view events[OPA_MAX_EVENTS];

	uint64_t segment_serial;
	ARRAY(struct image_view) images;
	ARRAY(struct task_view) tasks;
	ARRAY(struct location *) locations;
	struct id_list nodes; /* 0 until translated */
	struct id_list untranslated;
	/* The images of frames that were named late have no numbers, so pointers serve as keys. */
	struct map renamed_views;
	struct arena renamed_arena;
};

void loader_destroy(struct loader *loader)
{
	if (!loader)
		return;
	array_deinit(&loader->inputs);
	array_deinit(&loader->kept_nodes);
	builder_deinit(&loader->builder);
	array_deinit(&loader->images);
	array_deinit(&loader->tasks);
	array_deinit(&loader->locations);
	array_deinit(&loader->nodes);
	array_deinit(&loader->untranslated);
	map_deinit(&loader->renamed_views);
	arena_deinit(&loader->renamed_arena);
	interner_deinit(&loader->runtime_keys);
	free(loader);
}

static void enter_recording(struct loader *loader, const struct opa_recording *recording)
{
	struct profile *profile = loader->profile;
	const struct selection *selection = loader->selection;
	loader->recording = recording;
	if (!profile->vmlinux && *recording->vmlinux)
		profile->vmlinux = arena_strdup(&profile->arena, recording->vmlinux);
	loader->separated = profile->query->separated;
	if (!loader->separated)
		loader->separated =
			(recording->default_split & OPA_SPLIT_THREADS ? BY_TID | BY_TGID : 0U) |
			(recording->default_split & OPA_SPLIT_CPUS ? BY_CPU : 0U);
	loader->separated &= ~profile->query->merged;
	for (size_t i = 0; i < recording->event_count; i++) {
		const struct opa_event *event = &recording->events[i];
		bool is_allowed =
			loader->is_host_allowed && selection_allows_event(selection, event->name) &&
			selection_allows_number(selection, TAG_COUNT, event->period) &&
			selection_allows_number(selection, TAG_UNIT_MASK, event->unit_mask);
		loader->events[i] = (struct event_view){
			is_allowed ? builder_event(&loader->builder, event) : NULL, false};
	}
}

static void enter_segment(struct loader *loader, const struct opa_segment *segment)
{
	if (segment->recording != loader->recording)
		enter_recording(loader, segment->recording);
	loader->segment_serial = segment->serial;
	loader->segments_entered++;
	map_deinit(&loader->renamed_views);
	arena_deinit(&loader->renamed_arena);
	loader->images.count = loader->tasks.count = loader->locations.count = loader->nodes.count =
		0;
}

static void judge_image(struct loader *loader, const struct opa_image *stored,
			struct image_view *view)
{
	const struct string_list *texts = loader->selection->texts;
	bool is_excluded = patterns_match_path(&texts[TAG_IMAGE_EXCLUDE], stored->path);
	view->placed = builder_image(&loader->builder, loader->recording, stored);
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

static struct image_view view_image(struct loader *loader, const struct opa_image *stored)
{
	struct image_view *view = array_slot(&loader->images, stored->slot.number);
	if (!view->placed.image)
		judge_image(loader, stored, view);
	return *view;
}

static struct image_view view_renamed_image(struct loader *loader, const struct opa_image *stored)
{
	struct image_view *view = map_get(&loader->renamed_views, (uintptr_t)stored).pointer;
	if (!view) {
		view = arena_zeroed(&loader->renamed_arena, sizeof(*view));
		judge_image(loader, stored, view);
		map_put_pointer(&loader->renamed_views, (uintptr_t)stored, view);
	}
	return *view;
}

static struct task_view *view_task(struct loader *loader, const struct opa_task *task)
{
	struct task_view *view = array_slot(&loader->tasks, task->slot.number);
	if (view->is_judged)
		return view;
	const struct selection *selection = loader->selection;
	view->is_judged = true;
	view->application = view_image(loader, task->application);
	view->is_allowed = view->application.suits_as_application &&
			   selection_allows_number(selection, TAG_TGID, task->pid) &&
			   selection_allows_number(selection, TAG_TID, task->tid) &&
			   selection_allows_text(selection, TAG_COMM, task->process_name) &&
			   selection_allows_text(selection, TAG_THREAD, task->thread_name);
	return view;
}

static const struct opa_frame *late_name(struct loader *loader, const struct opa_read_sample *read,
					 uint32_t number)
{
	const struct opa_frame *frame = read->segment->frames.items[number];
	return opa_frame_may_be_renamed(frame)
		       ? opa_reader_rename(loader->reader, frame, &read->sample)
		       : NULL;
}

static struct location *translate_frame(struct loader *loader, const struct opa_read_sample *read,
					uint32_t number)
{
	const struct opa_frame *frame = late_name(loader, read, number);
	if (frame)
		return builder_location(&loader->builder,
					view_renamed_image(loader, frame->function->image).placed,
					frame);
	struct location **location = array_slot(&loader->locations, number);
	if (!*location) {
		frame = read->segment->frames.items[number];
		*location = builder_location(
			&loader->builder, view_image(loader, frame->function->image).placed, frame);
	}
	return *location;
}

static uint32_t translate_callers(struct loader *loader, const struct opa_read_sample *read)
{
	const struct opa_segment *segment = read->segment;
	uint32_t number = read->callers;
	for (; number >= OPA_ENDING_COUNT && !*array_slot(&loader->nodes, number);
	     number = segment->nodes.items[number].parent)
		array_push(&loader->untranslated, number);
	uint32_t node = number < OPA_ENDING_COUNT ? number : loader->nodes.items[number];
	/* What an anonymous address means depends on the sample's process and time. */
	for (bool is_lasting = true; loader->untranslated.count;) {
		number = loader->untranslated.items[--loader->untranslated.count];
		uint32_t frame = segment->nodes.items[number].frame;
		is_lasting &= !opa_frame_may_be_renamed(segment->frames.items[frame]);
		node = builder_node(&loader->builder, node, translate_frame(loader, read, frame));
		if (is_lasting)
			loader->nodes.items[number] = node;
	}
	return node;
}

static uint32_t context_of(struct loader *loader, struct task_view *view,
			   const struct opa_sample *sample)
{
	int32_t cpu = loader->separated & BY_CPU ? sample->cpu : NOT_SEPARATED;
	if (view->has_context && view->event == sample->event && view->cpu == cpu)
		return view->context;
	const struct sample_class sample_class = {
		.event = loader->events[sample->event].event,
		.tgid = loader->separated & (BY_TGID | BY_TID) ? (int64_t)sample->task->pid
							       : NOT_SEPARATED,
		.tid = loader->separated & BY_TID ? (int64_t)sample->task->tid : NOT_SEPARATED,
		.cpu = cpu,
	};
	view->has_context = true;
	view->event = sample->event;
	view->cpu = cpu;
	view->context = builder_context(
		&loader->builder, sample_class,
		loader->profile->query->merged & BY_APPLICATION ||
				loader->recording->default_split & OPA_MERGE_APPLICATIONS
			? NULL
			: view->application.placed.image,
		loader->needs & NEED_PROCESS_NAMES ? sample->task->process_name : NULL);
	return view->context;
}

static void count_for_event(struct loader *loader, const struct opa_sample *sample)
{
	struct profile *profile = loader->profile;
	struct event_view *view = &loader->events[sample->event];
	struct event *event = view->event;
	event->has_varying_weights |= event->total.samples * sample->weight != event->total.weight;
	cost_add(&event->total, (struct cost){1, sample->weight});
	if (view->is_counted)
		return;
	view->is_counted = true;
	event->recordings++;
	const struct opa_recording *recording = loader->recording;
	if (!recording->events[sample->event].counts_kernel)
		notes_add(&profile->query->notes,
			  "note: user space only was recorded; time in the kernel is in no count");
	if (profile->cpu_model)
		return;
	profile->cpu_model = arena_take(&profile->arena, text_printable(recording->cpu_model));
	profile->machine = arena_take(&profile->arena, text_printable(recording->machine));
	profile->cpu_khz = recording->cpu_khz;
	profile->cpu_count = recording->cpu_count;
}

/* NULL unless all but its stack is selected. */
static struct task_view *select_sample(struct loader *loader, const struct opa_segment *segment,
				       const struct opa_sample *sample)
{
	if (segment->serial != loader->segment_serial)
		enter_segment(loader, segment);
	struct task_view *task = view_task(loader, sample->task);
	if (!task->is_allowed || !loader->events[sample->event].event ||
	    !selection_allows_number(loader->selection, TAG_CPU, (uint64_t)sample->cpu) ||
	    !selection_allows_number(loader->selection, TAG_TIME, sample->time_ns))
		return NULL;
	return task;
}

static bool selects_leaf(const struct loader *loader, const struct task_view *task,
			 struct image_view leaf)
{
	return leaf.suits_as_leaf && (leaf.is_named_bare || task->application.is_named_bare) &&
	       (!loader->profile->query->exclude_dependent ||
		leaf.placed.image == task->application.placed.image);
}

static void load_sample(struct loader *loader, const struct opa_read_sample *read)
{
	const struct opa_segment *segment = read->segment;
	const struct opa_sample *sample = &read->sample;
	struct task_view *task = select_sample(loader, segment, sample);
	if (!task)
		return;
	const struct opa_frame *renamed = late_name(loader, read, read->leaf);
	struct image_view leaf =
		renamed ? view_renamed_image(loader, renamed->function->image)
			: view_image(loader, segment->frames.items[read->leaf]->function->image);
	if (!selects_leaf(loader, task, leaf))
		return;
	uint32_t callers = loader->needs & NEED_STACKS ? translate_callers(loader, read)
						       : segment->nodes.items[read->callers].ending;
	uint32_t node =
		builder_node(&loader->builder, callers, translate_frame(loader, read, read->leaf));
	if (!loader->builder.is_finished) {
		builder_count(&loader->builder, context_of(loader, task, sample), node,
			      sample->weight);
		count_for_event(loader, sample);
	} else if (*array_slot(&loader->kept_nodes, node)) {
		loader->replayed++;
		loader->replay.on_sample(
			loader->replay.listener.context,
			&(struct replayed_sample){loader->recording, sample,
						  loader->segments_entered,
						  loader->events[sample->event].event,
						  task->application.placed.image, node});
	}
}

/* Its callee is judged as a sample's leaf would be. */
static void hear_arc(void *context, const struct opa_segment *segment, const struct opa_arc *stored)
{
	struct loader *loader = context;
	struct builder *builder = &loader->builder;
	const struct opa_sample *sample = &stored->sample;
	loader->profile->has_recorded_arcs = true;
	struct task_view *task =
		loader->needs & NEED_ARCS ? select_sample(loader, segment, sample) : NULL;
	if (!task)
		return;
	struct image_view to = view_image(loader, stored->callee->function->image);
	if (!selects_leaf(loader, task, to))
		return;
	struct location *callee = builder_location(builder, to.placed, stored->callee);
	struct location *caller = builder_location(
		builder, view_image(loader, stored->caller->function->image).placed,
		stored->caller);
	if (!builder->is_finished)
		builder_count_arc(builder, &(struct arc){context_of(loader, task, sample),
							 caller,
							 callee,
							 {stored->count, sample->weight}});
	else if (loader->replay.on_arc && loader->profile->arcs.count)
		loader->replay.on_arc(
			loader->replay.listener.context,
			&(struct replayed_arc){loader->recording, stored, loader->segments_entered,
					       loader->events[sample->event].event,
					       task->application.placed.image, caller, callee});
}

static void hear_recording(void *context, const struct opa_recording_summary *recording)
{
	struct loader *loader = context;
	const struct opa_listener *listener = &loader->replay.listener;
	loader->recordings_heard++;
	intern_string(&loader->profile->hosts, recording->recording.host);
	loader->is_host_allowed =
		selection_allows_text(loader->selection, TAG_HOST, recording->recording.host);
	if (loader->is_host_allowed && listener->on_recording)
		listener->on_recording(listener->context, recording);
}

static void hear_reading(void *context, const struct opa_reading *reading)
{
	struct loader *loader = context;
	const struct opa_listener *listener = &loader->replay.listener;
	if (!loader->is_host_allowed ||
	    !selection_allows_number(loader->selection, TAG_TGID, reading->pid) ||
	    !selection_allows_text(loader->selection, TAG_COMM, reading->process_name))
		return;
	if (listener->on_reading)
		listener->on_reading(listener->context, reading);
	if (loader->builder.is_finished || !(loader->needs & NEED_RUNTIMES))
		return;
	const uint64_t key[] = {loader->recordings_heard, reading->runtime};
	uint32_t number = intern(&loader->runtime_keys, key, sizeof(key));
	runtime_add_reading(array_slot(&loader->profile->runtimes, number), &loader->profile->arena,
			    reading);
}

static void hear_loss(void *context, const struct opa_loss_report *loss)
{
	const struct loader *loader = context;
	const struct opa_listener *listener = &loader->replay.listener;
	if (loader->is_host_allowed && listener->on_loss)
		listener->on_loss(listener->context, loss);
}

static void hear_remark(void *context, const char *text)
{
	const struct loader *loader = context;
	const struct opa_listener *listener = &loader->replay.listener;
	notes_add(&loader->profile->query->notes, "warning: when recording: %s", text);
	if (loader->is_host_allowed && listener->on_remark)
		listener->on_remark(listener->context, text);
}

static void hear_part(void *context, const struct opa_part *part)
{
	const struct loader *loader = context;
	if (!loader->builder.is_finished)
		attachments_add_part(&loader->profile->attachments, loader->path, part);
}

static void take_summary(struct profile *profile, const struct opa_reader *reader)
{
	array_for_each(recording, &opa_reader_summary(reader)->recordings) {
		profile->recorded_samples += (*recording)->samples;
		for (size_t i = 0; i < OPA_LOSS_COUNT; i++)
			profile->losses[i] += (*recording)->losses[i];
	}
}

static bool is_cancelled(const struct loader *loader)
{
	return loader->replay.is_cancelled && *loader->replay.is_cancelled;
}

static struct error *read_archive(struct loader *loader, struct input *input)
{
	struct profile *profile = loader->profile;
	struct opa_reader *reader;
	TRY(opa_reader_create(input->path, &reader));
	opa_reader_stop_at(reader, input->size);
	input->size = MIN(input->size, opa_reader_summary(reader)->file_size);
	opa_reader_listen(reader, (struct opa_listener){hear_recording, hear_reading, hear_loss,
							hear_remark, hear_part, hear_arc, loader});
	loader->reader = reader;
	loader->path = input->path;
	loader->recording = NULL;
	loader->segment_serial = 0;
	double before = (double)(input - loader->inputs.items);
	uint64_t samples = 0;
	for (struct opa_read_sample sample;
	     !is_cancelled(loader) && opa_reader_next(reader, &sample); samples++) {
		load_sample(loader, &sample);
		if (samples % SAMPLES_PER_PROGRESS == 0)
			progress_show(
				loader->builder.is_finished ? "writing" : "reading",
				(uint64_t)(100 * (before + (double)opa_reader_position(reader) /
								   (double)input->size)),
				100 * loader->inputs.count);
	}
	if (!loader->builder.is_finished)
		take_summary(profile, reader);
	struct error *flaw = is_cancelled(loader) ? NULL : opa_reader_check(reader);
	if (loader->replay.on_archive_end)
		loader->replay.on_archive_end(loader->replay.listener.context);
	if (flaw) {
		profile->is_complete = false;
		notes_add_warning(&profile->query->notes, flaw, "only what is sound is counted");
	}
	opa_reader_destroy(reader);
	return NULL;
}

static struct error *read_archives(struct loader *loader)
{
	struct error *error = NULL;
	for (size_t i = 0; i < loader->inputs.count && !error && !is_cancelled(loader); i++)
		error = read_archive(loader, &loader->inputs.items[i]);
	progress_clear();
	return error;
}

struct error *loader_read(struct profile *profile, const struct selection *selection,
			  const struct string_list *paths, unsigned needs)
{
	struct loader *loader = profile->loader = mem_zeroed(1, sizeof(*loader));
	loader->profile = profile;
	loader->selection = selection;
	loader->needs = needs;
	builder_init(&loader->builder, profile, needs);
	profile->is_complete = true;
	array_for_each(path, paths)
		array_push(&loader->inputs, (struct input){*path, UINT64_MAX});
	TRY(read_archives(loader));
	loader->builder.is_finished = true;
	if (!(needs & NEED_REPLAY)) {
		loader_destroy(loader);
		profile->loader = NULL;
	}
	losses_note(&profile->query->notes, profile->recorded_samples, profile->losses);
	return profile->cells.count || needs & NEED_RUNTIMES
		       ? NULL
		       : holdings_explain(selection, paths, &profile->query->notes);
}

struct error *profile_replay(struct profile *profile, const struct replay *replay)
{
	struct loader *loader = profile->loader;
	uint64_t expected = 0;
	loader->replay = *replay;
	loader->replayed = loader->kept_nodes.count = 0;
	array_for_each(cell, &profile->cells) {
		*array_slot(&loader->kept_nodes, cell->node) = true;
		expected += cell->cost.samples;
	}
	TRY(read_archives(loader));
	return loader->replayed == expected || is_cancelled(loader)
		       ? NULL
		       : error_create("an archive was replaced while it was being read; try again");
}
