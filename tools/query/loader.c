#include "tools/query/loader.h"

#include <sys/param.h>

#include "format/archive/losses.h"
#include "format/base/progress.h"
#include "tools/query/bounds.h"
#include "tools/query/holdings.h"
#include "tools/query/replay.h"
#include "tools/query/sieve.h"

enum {
	SAMPLES_PER_PROGRESS = 4096
};

struct input {
	const char *path;
	uint64_t size; /* when first read: it may be growing */
};

struct loader {
	struct profile *profile;
	struct sieve sieve;

	ARRAY(struct input) inputs;
	const char *path;
	struct interner runtime_keys; /* numbered as the profile's runtimes */
	uint64_t recordings_heard;
	bool is_host_allowed;

	struct replay replay;
	ARRAY(bool) kept_nodes;
	uint64_t replayed;
};

void loader_destroy(struct loader *loader)
{
	if (!loader)
		return;
	sieve_deinit(&loader->sieve);
	array_deinit(&loader->inputs);
	interner_deinit(&loader->runtime_keys);
	array_deinit(&loader->kept_nodes);
	free(loader);
}

static bool is_replaying(const struct loader *loader)
{
	return loader->sieve.builder.is_finished;
}

static void load_sample(struct loader *loader, const struct opa_read_sample *read)
{
	struct sieve *sieve = &loader->sieve;
	const struct opa_sample *sample = &read->sample;
	uint32_t node;
	struct task_view *task = sieve_sample(sieve, read, &node);
	if (task && !is_replaying(loader)) {
		builder_count(&sieve->builder, sieve_context(sieve, task, sample), node,
			      sample->weight);
		sieve_count_for_event(sieve, sample);
	} else if (task && *array_slot(&loader->kept_nodes, node)) {
		loader->replayed++;
		loader->replay.on_sample(
			loader->replay.listener.context,
			&(struct replayed_sample){sieve->recording, sample, sieve->segments_entered,
						  sieve->events[sample->event].event,
						  task->application.placed.image, node});
	}
}

static void hear_arc(void *context, const struct opa_segment *segment, const struct opa_arc *stored)
{
	struct loader *loader = context;
	struct sieve *sieve = &loader->sieve;
	const struct opa_sample *sample = &stored->sample;
	loader->profile->has_recorded_arcs = true;
	struct arc arc = {.cost = {stored->count, sample->weight}};
	struct task_view *task =
		sieve->needs & NEED_ARCS ? sieve_arc(sieve, segment, stored, &arc) : NULL;
	if (task && !is_replaying(loader)) {
		arc.context = sieve_context(sieve, task, sample);
		builder_count_arc(&sieve->builder, &arc);
	} else if (task && loader->replay.on_arc && loader->profile->arcs.count) {
		loader->replay.on_arc(loader->replay.listener.context,
				      &(struct replayed_arc){sieve->recording, stored,
							     sieve->segments_entered,
							     sieve->events[sample->event].event,
							     task->application.placed.image,
							     arc.caller, arc.callee});
	}
}

static void hear_recording(void *context, const struct opa_recording_summary *recording)
{
	struct loader *loader = context;
	const struct opa_listener *listener = &loader->replay.listener;
	loader->recordings_heard++;
	if (!is_replaying(loader))
		sieve_count_run(&loader->sieve, &recording->recording, loader->recordings_heard);
	intern_string(&loader->profile->hosts, recording->recording.host);
	loader->is_host_allowed =
		selection_allows_text(loader->sieve.selection, TAG_HOST, recording->recording.host);
	if (loader->is_host_allowed && listener->on_recording)
		listener->on_recording(listener->context, recording);
}

static void hear_reading(void *context, const struct opa_reading *reading)
{
	struct loader *loader = context;
	const struct opa_listener *listener = &loader->replay.listener;
	if (!loader->is_host_allowed ||
	    !selection_allows_number(loader->sieve.selection, TAG_TGID, reading->pid) ||
	    !selection_allows_text(loader->sieve.selection, TAG_COMM, reading->process_name))
		return;
	if (listener->on_reading)
		listener->on_reading(listener->context, reading);
	if (is_replaying(loader) || !(loader->sieve.needs & NEED_RUNTIMES))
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
	if (!loader->is_host_allowed)
		return;
	notes_add(&loader->profile->query->notes, "warning: when recording: %s", text);
	if (listener->on_remark)
		listener->on_remark(listener->context, text);
}

static void hear_part(void *context, const struct opa_part *part)
{
	const struct loader *loader = context;
	if (!is_replaying(loader))
		attachments_add_part(&loader->profile->attachments, loader->path, part);
}

static void take_summary(struct loader *loader, const struct opa_reader *reader)
{
	struct profile *profile = loader->profile;
	array_for_each(recording, &opa_reader_summary(reader)->recordings) {
		if (!selection_allows_text(loader->sieve.selection, TAG_HOST,
					   (*recording)->recording.host))
			continue;
		profile->is_complete &= !(*recording)->is_salvaged;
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
	if ((loader->sieve.needs & (NEED_NO_ADDRESSES | NEED_SOURCES)) == NEED_NO_ADDRESSES)
		opa_reader_blur_leaves(reader, (struct opa_blur){sieve_may_blur, &loader->sieve});
	input->size = MIN(input->size, opa_reader_summary(reader)->file_size);
	opa_reader_listen(reader, (struct opa_listener){hear_recording, hear_reading, hear_loss,
							hear_remark, hear_part, hear_arc, loader});
	sieve_enter_archive(&loader->sieve, reader);
	loader->path = input->path;
	double before = (double)(input - loader->inputs.items);
	uint64_t samples = 0;
	for (struct opa_read_sample sample; !is_cancelled(loader) && !profile->expansion.excess &&
					    opa_reader_next(reader, &sample);
	     samples++) {
		size_t known = profile->nodes.count + profile->cells.count;
		load_sample(loader, &sample);
		sieve_count_expansion(&loader->sieve, EXPANSION_NODES,
				      profile->nodes.count + profile->cells.count - known);
		if (samples % SAMPLES_PER_PROGRESS == 0)
			progress_show(
				is_replaying(loader) ? "writing" : "reading",
				(uint64_t)(100 * (before + (double)opa_reader_position(reader) /
								   (double)input->size)),
				100 * loader->inputs.count);
	}
	if (!is_replaying(loader)) {
		take_summary(loader, reader);
		profile->expansion.stored = loader->sieve.size_of_earlier += input->size;
	}
	struct error *refusal =
		profile->expansion.excess ? bounds_check(profile) : opa_reader_refusal(reader);
	struct error *flaw = refusal || is_cancelled(loader) ? NULL : opa_reader_check(reader);
	if (loader->replay.on_archive_end)
		loader->replay.on_archive_end(loader->replay.listener.context);
	if (flaw) {
		profile->is_complete = false;
		notes_add_warning(&profile->query->notes, flaw,
				  opa_reader_names_may_be_stale(reader)
					  ? "only what is sound is counted, and JIT code may have "
					    "names that the lost part corrected"
					  : "only what is sound is counted");
	}
	opa_reader_destroy(reader);
	return refusal;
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
	sieve_init(&loader->sieve, profile, selection, needs);
	profile->is_complete = true;
	array_for_each(path, paths)
		array_push(&loader->inputs, (struct input){*path, UINT64_MAX});
	TRY(read_archives(loader));
	loader->sieve.builder.is_finished = true;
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
