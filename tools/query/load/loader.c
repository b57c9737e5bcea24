#include "tools/query/load/loader.h"

#include <sys/param.h>

#include "format/archive/attachments.h"
#include "format/archive/losses.h"
#include "format/archive/read_ahead.h"
#include "format/archive/reader.h"
#include "format/archive/segment.h"
#include "format/archive/types.h"
#include "format/base/expansion.h"
#include "format/base/map.h"
#include "format/base/notes.h"
#include "format/base/progress.h"
#include "tools/query/load/builder.h"
#include "tools/query/load/calendar.h"
#include "tools/query/load/durations.h"
#include "tools/query/load/no_match_hint.h"
#include "tools/query/load/read_plan.h"
#include "tools/query/load/repeats.h"
#include "tools/query/load/run_index.h"
#include "tools/query/load/sample_filter.h"
#include "tools/query/model/imported_arcs.h"
#include "tools/query/model/report_budget.h"
#include "tools/query/model/runtimes.h"
#include "tools/query/spec/spans.h"

enum {
	SAMPLES_PER_PROGRESS = 4096
};

struct loader {
	struct profile *profile;
	struct symbolizer *symbolizer;
	struct sample_filter filter;

	struct input_list inputs;
	struct run_index index;
	struct repeats repeats;
	struct durations durations;
	struct calendar calendar;
	struct read_plan plan;
	struct span_list selected_parts, new_parts; /* of the sample in hand */
	const struct input *input;
	struct copy copy;        /* the recording that is being read */
	uint64_t origin_unix_ns; /* of its series */
	bool may_repeat;
	/* A further copy is passed on only once it has something new. */
	const struct opa_recording_summary *unannounced;
	struct interner runtime_keys; /* numbered as the profile's runtimes */
	bool is_host_allowed;
	bool is_before_gaps, is_bundle; /* the archive; format 1.3 brought the gap record */

	struct replay replay;
	ARRAY(bool) kept_nodes;
	uint64_t replayed;
};

void loader_destroy(struct loader *loader)
{
	if (!loader)
		return;
	sample_filter_deinit(&loader->filter);
	array_for_each(input, &loader->inputs)
		array_deinit(&input->segments);
	array_deinit(&loader->inputs);
	run_index_deinit(&loader->index);
	repeats_deinit(&loader->repeats);
	durations_deinit(&loader->durations);
	calendar_deinit(&loader->calendar);
	array_deinit(&loader->plan);
	array_deinit(&loader->selected_parts);
	array_deinit(&loader->new_parts);
	interner_deinit(&loader->runtime_keys);
	array_deinit(&loader->kept_nodes);
	free(loader);
}

static bool is_replaying(const struct loader *loader)
{
	return loader->filter.builder.is_finished;
}

static void announce(struct loader *loader)
{
	const struct opa_listener *listener = &loader->replay.listener;
	if (loader->unannounced && listener->on_recording)
		listener->on_recording(listener->context, loader->unannounced);
	loader->unannounced = NULL;
}

static void note_sampled_time(struct indexed_recording *recording, uint64_t time_ns)
{
	struct opa_span *sampled = &recording->sampled;
	sampled->start_ns = sampled->end_ns ? MIN(sampled->start_ns, time_ns) : time_ns;
	sampled->end_ns = MAX(sampled->end_ns, time_ns + 1);
}

static struct replayed_sample replayed(struct loader *loader, struct task_view *task,
				       const struct opa_sample *sample, uint32_t node)
{
	struct sample_filter *filter = &loader->filter;
	announce(loader);
	return (struct replayed_sample){filter->recording,
					sample,
					{&task->memo, &filter->segment_arena},
					filter->events[sample->event].event,
					task->application.placed.image,
					node};
}

static void count_sample(struct loader *loader, struct task_view *task,
			 const struct opa_read_sample *read, uint32_t node)
{
	struct sample_filter *filter = &loader->filter;
	const struct opa_sample *sample = &read->sample;
	if (!is_replaying(loader)) {
		bool is_elapsed = filter->recording->events[sample->event].is_elapsed;
		struct cost cost = cost_of_sample(sample->weight, is_elapsed);
		cost.samples = read->count;
		uint32_t cell = builder_count(
			&filter->builder, sample_filter_context(filter, task, sample), node, cost);
		sample_filter_count_for_event(filter, sample, cost, read->is_uneven);
		if (is_elapsed)
			durations_add(&loader->durations, loader->profile, cell, sample,
				      filter->recording->series_offset_ns);
	} else if (*array_slot(&loader->kept_nodes, node)) {
		loader->replayed++;
		const struct replayed_sample shown = replayed(loader, task, sample, node);
		loader->replay.on_sample(loader->replay.listener.context, &shown);
	}
}

static struct opa_read_sample part_of(struct opa_read_sample read, struct opa_span part)
{
	read.sample.time_ns = part.start_ns;
	read.sample.weight = part.end_ns - part.start_ns;
	return read;
}

static void load_part(struct loader *loader, const struct opa_read_sample *read)
{
	struct sample_filter *filter = &loader->filter;
	const struct opa_sample *sample = &read->sample;
	uint32_t node;
	struct task_view *task = sample_filter_sample(filter, read, &node);
	struct event *unsampled = sample_filter_unsampled_event(filter, read);
	if ((!task && !unsampled) ||
	    (loader->may_repeat && !repeats_admit_sample(&loader->repeats, read)))
		return;
	if (unsampled && !is_replaying(loader))
		unsampled->unsampled_weight += sample->weight;
	if (!task)
		return;
	if (!loader->may_repeat || !filter->recording->events[sample->event].is_elapsed) {
		count_sample(loader, task, read, node);
		return;
	}
	loader->new_parts.count = 0;
	repeats_add_new_time(&loader->repeats, sample, node, &loader->new_parts);
	array_for_each(span, &loader->new_parts) {
		const struct opa_read_sample part = part_of(*read, *span);
		count_sample(loader, task, &part, node);
	}
}

static void load_sample(struct loader *loader, const struct opa_read_sample *read)
{
	const struct opa_sample *sample = &read->sample;
	if (loader->is_before_gaps)
		note_sampled_time(&loader->index.recordings.items[loader->copy.recording],
				  sample->time_ns);
	if (!selection_has_time(loader->filter.selection) ||
	    !read->segment->recording->events[sample->event].is_elapsed) {
		load_part(loader, read);
		return;
	}
	loader->selected_parts.count = 0;
	spans_add_inside(&loader->selected_parts,
			 (struct opa_span){sample->time_ns, sample->time_ns + sample->weight},
			 &loader->filter.selected_time);
	array_for_each(span, &loader->selected_parts) {
		const struct opa_read_sample part = part_of(*read, *span);
		load_part(loader, &part);
	}
}

static void on_arc(void *context, const struct opa_segment *segment, const struct opa_arc *stored)
{
	struct loader *loader = context;
	struct sample_filter *filter = &loader->filter;
	const struct opa_sample *sample = &stored->sample;
	struct imported_arcs *arcs = imported_arcs_ensure(loader->profile);
	if (!(filter->needs & NEED_ARCS) || loader->copy.is_identical)
		return;
	struct task_view *task = sample_filter_lone_frame(filter, segment, sample, stored->callee);
	const uint64_t ends[] = {stored->count, stored->caller->offset, stored->callee->offset};
	if (!task || (loader->may_repeat && !repeats_admit_other(&loader->repeats, sample, ends)))
		return;
	struct imported_arc arc = {.cost = {.samples = stored->count, .weight = sample->weight}};
	arc.callee = sample_filter_location(filter, stored->callee);
	arc.caller = sample_filter_location(filter, stored->caller);
	if (!is_replaying(loader)) {
		arc.context = sample_filter_context(filter, task, sample);
		imported_arcs_add(arcs, &arc);
	} else if (loader->replay.on_arc && arcs->list.count) {
		const struct replayed_sample shown = replayed(loader, task, sample, 0);
		loader->replay.on_arc(loader->replay.listener.context, &shown, &arc);
	}
}

static void complete_recording(void *context, struct opa_recording_summary *summary)
{
	struct loader *loader = context;
	const struct copy *copy = run_index_find(&loader->index, loader->input, summary);
	loader->copy = *copy;
	summary->recording.id = copy->id;
	summary->recording.series = copy->series;
	summary->recording.series_offset_ns = copy->series_offset_ns;
	summary->recording.target = copy->target;
	summary->stop = copy->stop;
}

static void on_recording(void *context, const struct opa_recording_summary *summary)
{
	struct loader *loader = context;
	const struct opa_recording *recording = &summary->recording;
	const struct copy *copy = &loader->copy;
	intern_string(&loader->profile->hosts, recording->host);
	intern_string(&loader->profile->commands, recording->command);
	loader->is_host_allowed =
		!copy->is_identical &&
		selection_allows_text(loader->filter.selection, TAG_HOST, recording->host);
	loader->may_repeat = loader->index.recordings.items[copy->recording].distinct_copies > 1;
	repeats_enter_copy(&loader->repeats, copy->id, !copy->is_repeat);
	sample_filter_select_time(&loader->filter, recording);
	loader->origin_unix_ns = recording->start_unix_ns -
				 MIN(recording->start_unix_ns, recording->series_offset_ns);
	loader->unannounced = loader->is_host_allowed ? summary : NULL;
	if (!copy->is_repeat)
		announce(loader);
	if (!is_replaying(loader))
		sample_filter_list_events(&loader->filter, recording,
					  &loader->index.runs.items[copy->run].events);
}

static void on_reading(void *context, const struct opa_reading *stored)
{
	struct loader *loader = context;
	const struct opa_listener *listener = &loader->replay.listener;
	struct opa_reading reading = *stored;
	if (!loader->is_host_allowed ||
	    !selection_allows_number(loader->filter.selection, TAG_TGID, reading.pid) ||
	    !selection_allows_text(loader->filter.selection, TAG_COMM, reading.process_name) ||
	    (loader->may_repeat && !repeats_admit_reading(&loader->repeats, &reading)))
		return;
	announce(loader);
	if (listener->on_reading)
		listener->on_reading(listener->context, &reading);
	if (is_replaying(loader) || !(loader->filter.needs & NEED_RUNTIMES))
		return;
	/* A runtime keeps its number through a series. */
	const uint64_t key[] = {loader->copy.run, reading.runtime};
	uint32_t number = intern(&loader->runtime_keys, key, sizeof(key));
	reading.time_ns += loader->copy.series_offset_ns;
	struct runtime *runtime = array_slot(&loader->profile->runtimes, number);
	runtime->origin_unix_ns = loader->origin_unix_ns;
	runtime_add_reading(runtime, &loader->profile->arena, &reading);
}

static void on_loss(void *context, const struct opa_loss_report *loss)
{
	struct loader *loader = context;
	const struct opa_listener *listener = &loader->replay.listener;
	if (!loader->is_host_allowed ||
	    (loader->may_repeat && !repeats_admit_loss(&loader->repeats, loss)))
		return;
	announce(loader);
	if (!is_replaying(loader))
		loader->profile->losses[loss->kind] += loss->count;
	if (listener->on_loss)
		listener->on_loss(listener->context, loss);
}

static void on_remark(void *context, const char *text)
{
	const struct loader *loader = context;
	const struct opa_listener *listener = &loader->replay.listener;
	if (!loader->is_host_allowed)
		return;
	notes_add(loader->symbolizer->notes, "warning: when recording: %s", text);
	if (listener->on_remark && !loader->unannounced)
		listener->on_remark(listener->context, text);
}

static void on_part(void *context, const struct opa_part *part)
{
	struct loader *loader = context;
	loader->is_bundle = true;
	if (!is_replaying(loader))
		attachments_add_part(&loader->symbolizer->attachments, loader->input->path, part);
}

static void widen_recorded_time(struct loader *loader, const struct opa_recording_summary *summary)
{
	const struct opa_recording *recording = &summary->recording;
	struct opa_span *recorded = &loader->profile->recorded;
	AUTO(span_list_deinit) struct span_list covered = {0};
	spans_add_covered(&covered, summary, loader->filter.selection);
	if (!covered.count || !recording->start_unix_ns)
		return;
	uint64_t origin_ns = recording->start_unix_ns - recording->series_offset_ns;
	uint64_t start_ns = origin_ns + covered.items[0].start_ns;
	recorded->start_ns = recorded->end_ns ? MIN(recorded->start_ns, start_ns) : start_ns;
	recorded->end_ns = MAX(recorded->end_ns, origin_ns + array_last(&covered)->end_ns);
}

static void take_summary(struct loader *loader, const struct opa_recording_summary *summary)
{
	struct profile *profile = loader->profile;
	const struct selection *selection = loader->filter.selection;
	if (!selection_allows_text(selection, TAG_HOST, summary->recording.host))
		return;
	const struct copy *copy = run_index_find(&loader->index, loader->input, summary);
	if (copy->is_repeat)
		notes_add(loader->symbolizer->notes,
			  "note: a recording comes more than once, and is counted once");
	profile->is_complete &= !summary->is_salvaged;
	uint64_t *samples = &loader->index.recordings.items[copy->recording].samples;
	profile->recorded_samples += MAX(summary->samples, *samples) - *samples;
	*samples = MAX(summary->samples, *samples);
	struct opa_span sampled = loader->index.recordings.items[copy->recording].sampled;
	profile->may_have_old_slice |=
		loader->is_before_gaps && loader->is_bundle &&
		sampled.end_ns - sampled.start_ns < summary->duration_ns / 10 * 9;
	run_add_part(&loader->index.runs.items[copy->run], summary, selection);
	calendar_add(&loader->calendar, summary, selection);
	widen_recorded_time(loader, summary);
}

/* One with no selected sample is a run that cost nothing. */
static void count_runs(struct loader *loader)
{
	const struct selection *selection = loader->filter.selection;
	array_for_each(part, &loader->calendar.parts) {
		const uint64_t *series = &part->summary.recording.series;
		uint32_t run;
		if (part->is_unread &&
		    interner_find(&loader->index.run_ids, series, sizeof(*series), &run))
			run_add_part(&loader->index.runs.items[run], &part->summary, selection);
	}
	loader->profile->has_clocked_run = selection->clock;
	array_for_each(run, &loader->index.runs) {
		if (!run->events.count)
			continue;
		uint64_t covered_ns = spans_join(&run->covered);
		array_for_each(event, &run->events)
			builder_count_run(&loader->filter.builder, *event, covered_ns);
		loader->profile->has_timeless_run |= !spans_join(&run->lasted);
		loader->profile->has_clocked_run |= run_is_clocked(run);
	}
}

static bool is_cancelled(const struct loader *loader)
{
	return loader->replay.is_cancelled && *loader->replay.is_cancelled;
}

static void note_flaw(struct loader *loader, const struct opa_reader *reader)
{
	struct error *flaw = opa_reader_check(reader);
	if (!flaw ||
	    (loader->filter.needs & NEED_GROWTH && opa_reader_is_only_unfinished(reader))) {
		error_destroy(flaw);
		return;
	}
	const char *consequence = "only what is sound is counted";
	if (opa_reader_lacks_only_index(reader))
		consequence = "they are only an index, so all samples are counted";
	else if (opa_reader_names_may_be_stale(reader))
		consequence = "only what is sound is counted, and JIT code may have names that the "
			      "lost part corrected";
	loader->profile->is_complete &= opa_reader_lacks_only_index(reader);
	notes_add_warning(loader->symbolizer->notes, flaw, consequence);
}

/* In a directory, --keep may delete a file at any time. */
static struct error *pass_over(struct loader *loader, const struct input *input,
			       struct error *error)
{
	if (!input->is_listed)
		return error;
	loader->profile->is_complete = false;
	notes_add_warning(loader->symbolizer->notes, error, "it is left out");
	return NULL;
}

static struct error *read_archive(struct loader *loader, struct input *input,
				  struct read_ahead *ahead)
{
	struct profile *profile = loader->profile;
	struct opa_reader *reader;
	struct error *error = opa_reader_create(input->path, &reader);
	if (error)
		return pass_over(loader, input, error);
	opa_reader_stop_at(reader, input->size);
	opa_reader_read_ahead(reader, ahead, (size_t)(input - loader->inputs.items));
	if (sample_filter_merges_leaves(&loader->filter))
		opa_reader_merge_leaves(reader,
					(struct opa_leaf_merging){sample_filter_needs_only_function,
								  &loader->filter});
	input->size = MIN(input->size, opa_reader_summary(reader)->file_size);
	opa_reader_listen(reader,
			  (struct opa_listener){on_recording, on_reading, on_loss, on_remark,
						on_part, on_arc, loader, complete_recording});
	sample_filter_enter_archive(&loader->filter, reader);
	loader->input = input;
	loader->is_before_gaps = opa_reader_summary(reader)->minor < 3;
	loader->is_bundle = false;
	double before = (double)(input - loader->inputs.items);
	uint64_t samples = 0;
	for (struct opa_read_sample sample; !is_cancelled(loader) && !profile->expansion.excess &&
					    opa_reader_next(reader, &sample);
	     samples++) {
		size_t known = profile->nodes.count + profile->cells.count;
		if (!loader->copy.is_identical)
			load_sample(loader, &sample);
		sample_filter_count_expansion(&loader->filter, EXPANSION_NODES,
					      profile->nodes.count + profile->cells.count - known);
		if (samples % SAMPLES_PER_PROGRESS == 0)
			progress_show(
				is_replaying(loader) ? "writing" : "reading",
				(uint64_t)(100 * (before + (double)opa_reader_position(reader) /
								   (double)input->size)),
				100 * loader->inputs.count);
	}
	if (!is_replaying(loader)) {
		array_for_each(summary, &opa_reader_summary(reader)->recordings)
			take_summary(loader, *summary);
		profile->expansion.stored = loader->filter.size_of_earlier += input->size;
	}
	struct error *refusal = profile->expansion.excess ? report_budget_check(profile)
							  : opa_reader_refusal(reader);
	if (loader->replay.on_archive_end)
		loader->replay.on_archive_end(loader->replay.listener.context);
	if (!refusal && !is_cancelled(loader))
		note_flaw(loader, reader);
	opa_reader_destroy(reader);
	return refusal;
}

static struct error *read_archives(struct loader *loader)
{
	struct error *error = NULL;
	repeats_deinit(&loader->repeats);
	struct read_ahead *ahead = read_ahead_create(loader->plan.items, loader->plan.count);
	for (size_t i = 0; i < loader->inputs.count && !error && !is_cancelled(loader); i++)
		error = read_archive(loader, &loader->inputs.items[i], ahead);
	read_ahead_destroy(ahead);
	progress_clear();
	return error;
}

struct loader *loader_create(struct profile *profile, struct symbolizer *symbolizer,
			     const struct found_archives *archives,
			     const struct selection *selection, unsigned needs)
{
	struct loader *loader = mem_zeroed(1, sizeof(*loader));
	loader->profile = profile;
	loader->symbolizer = symbolizer;
	sample_filter_init(&loader->filter, profile, symbolizer, selection, needs);
	array_for_each(path, &archives->paths)
		array_push(&loader->inputs,
			   (struct input){*path,
					  UINT64_MAX,
					  (uint32_t)loader->inputs.count,
					  map_get(&archives->listed, (uintptr_t)*path).number,
					  {0}});
	return loader;
}

static struct error *explain_no_match(struct loader *loader)
{
	const struct selection *selection = loader->filter.selection;
	struct notes *notes = loader->symbolizer->notes;
	if (!selection->clock)
		return no_match_hint(selection, &loader->profile->archives, notes);
	AUTO(string_list_deinit) struct string_list paths = {0};
	array_for_each(input, &loader->inputs)
		array_push(&paths, input->path);
	calendar_note_recorded(&loader->calendar, notes);
	return no_match_hint(selection, &paths, notes);
}

struct error *loader_read(struct loader *loader)
{
	struct profile *profile = loader->profile;
	profile->is_complete = true;
	const struct selection *selection = loader->filter.selection;
	/* A page's time axis and a JVM's counters start where their series does. */
	TRY(calendar_select(&loader->calendar, &loader->inputs, selection,
			    !(loader->filter.needs & (NEED_REPLAY | NEED_RUNTIMES)),
			    loader->symbolizer->notes));
	run_index_build(&loader->index, &loader->inputs);
	read_plan_make(&loader->plan, &loader->inputs, &loader->index, &loader->filter);
	TRY(read_archives(loader));
	count_runs(loader);
	durations_finish(&loader->durations, profile);
	loader->filter.builder.is_finished = true;
	losses_note(loader->symbolizer->notes, profile->recorded_samples, profile->losses);
	calendar_note_selected(&loader->calendar, selection, loader->symbolizer->notes);
	return profile->cells.count || loader->filter.needs & NEED_RUNTIMES
		       ? NULL
		       : explain_no_match(loader);
}

struct error *loader_replay(struct loader *loader, const struct view *view,
			    const struct replay *replay)
{
	uint64_t expected = 0;
	loader->replay = *replay;
	loader->replayed = loader->kept_nodes.count = 0;
	array_for_each(cell, &view->cells) {
		*array_slot(&loader->kept_nodes, cell->node) = true;
		expected += cell->cost.samples;
	}
	TRY(read_archives(loader));
	return loader->replayed == expected || is_cancelled(loader)
		       ? NULL
		       : error_create("an archive was replaced while it was being read; try again");
}
