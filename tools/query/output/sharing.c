#include "tools/query/output/sharing.h"

#include "format/archive/reader.h"
#include "format/base/command_text.h"
#include "format/base/text.h"
#include "tools/query/load/loader.h"
#include "tools/query/symbolize/symbolizer.h"

void sharing_learn(struct redactor *redactor, const struct profile *profile)
{
	redactor_learn_user(redactor);
	array_for_each(host, &profile->hosts.keys)
		redactor_learn_host(redactor, host->bytes);
	array_for_each(image, &profile->images)
		redactor_learn_path(redactor, (*image)->stored.path);
	array_for_each(location, &profile->locations)
		for (size_t i = 0; i < (*location)->frame_count; i++)
			if ((*location)->frames[i].at.file)
				redactor_learn_path(redactor, (*location)->frames[i].at.file);
}

static void redact_profile(struct redactor *redactor, struct loaded_profile *loaded)
{
	struct profile *profile = &loaded->profile;
	struct symbolizer *symbolizer = &loaded->symbolizer;
	struct arena *arena = &profile->arena;
	array_for_each(item, &profile->images) {
		struct image *image = *item;
		image->long_name =
			arena_printable(arena, redact_path(redactor, image->stored.path));
		image->name = path_base_name(image->long_name);
	}
	array_for_each(item, &profile->symbols) {
		struct symbol *symbol = *item;
		symbol->raw_name = redact_name(redactor, symbol->raw_name);
		symbol->short_name = NULL;
		symbol->declared = symbol_position(symbolizer, symbol);
		symbol->declared.file = redact_source(redactor, symbol->declared.file);
		symbol->has_position = true;
		struct symbol_facts *facts = symbol_facts_of(symbolizer, symbol);
		*facts = (struct symbol_facts){.folded = facts->folded};
	}
	array_for_each(location, &profile->locations)
		for (size_t i = 0; i < (*location)->frame_count; i++)
			(*location)->frames[i].at.file =
				redact_source(redactor, (*location)->frames[i].at.file);
	array_for_each(context, &profile->contexts)
		if (context->process_name)
			context->process_name = redact_words(redactor, context->process_name);
}

void sharing_redact(struct loaded_profile *loaded, struct loaded_profile *other)
{
	struct redactor *redactor = loaded->symbolizer.query->redactor;
	if (!redactor)
		return;
	sharing_learn(redactor, &loaded->profile);
	if (other) {
		sharing_learn(redactor, &other->profile);
		redact_profile(redactor, other);
	}
	redact_profile(redactor, loaded);
}

struct opa_recording sharing_recording(struct query *query, const struct opa_recording *recording)
{
	struct opa_recording shared = *recording;
	if (query->redactor) {
		shared.host = redact_host(query->redactor, shared.host);
		shared.kernel_release = redact_words(query->redactor, shared.kernel_release);
		shared.command = shared.vmlinux = "";
	} else if (!query->keeps_full_command) {
		shared.command = arena_take(&query->arena, command_shorten(shared.command));
	}
	return shared;
}

struct relay {
	struct query *query;
	const struct replay *replay;
	/* Of this archive: what the reader has, and what is shown of it. */
	ARRAY(struct shown_recording {
		const struct opa_recording_summary *stored;
		struct opa_recording_summary *shown;
	}) recordings;
};

static void relay_deinit(struct relay *relay)
{
	array_deinit(&relay->recordings);
}

static void relay_recording(void *context, const struct opa_recording_summary *stored)
{
	struct relay *relay = context;
	const struct opa_listener *listener = &relay->replay->listener;
	struct opa_recording_summary *shown =
		arena_copy(&relay->query->arena, stored, sizeof(*stored));
	shown->recording = sharing_recording(relay->query, &stored->recording);
	array_push(&relay->recordings, (struct shown_recording){stored, shown});
	if (listener->on_recording)
		listener->on_recording(listener->context, shown);
}

static void relay_archive_end(void *context)
{
	struct relay *relay = context;
	array_for_each(recording, &relay->recordings) {
		struct opa_recording shown = recording->shown->recording;
		*recording->shown = *recording->stored;
		recording->shown->recording = shown;
	}
	relay->recordings.count = 0;
	if (relay->replay->on_archive_end)
		relay->replay->on_archive_end(relay->replay->listener.context);
}

struct redacted_task {
	struct opa_task task;
	void *memo; /* the receiver's */
};

static void redact_task(struct redactor *redactor, struct replayed_sample *sample,
			struct opa_sample *stored)
{
	struct redacted_task *copy = task_memo_get(sample->memo, sizeof(*copy));
	if (!copy->task.process_name) {
		copy->task = *stored->task;
		copy->task.process_name = redact_words(redactor, stored->task->process_name);
		copy->task.thread_name = redact_words(redactor, stored->task->thread_name);
	}
	stored->task = &copy->task;
	sample->memo.block = &copy->memo;
}

static void relay_sample(void *context, const struct replayed_sample *sample)
{
	struct relay *relay = context;
	struct replayed_sample shown = *sample;
	struct opa_sample stored = *sample->stored;
	shown.recording = &array_last(&relay->recordings)->shown->recording;
	shown.stored = &stored;
	if (relay->query->redactor)
		redact_task(relay->query->redactor, &shown, &stored);
	relay->replay->on_sample(relay->replay->listener.context, &shown);
}

static void relay_reading(void *context, const struct opa_reading *reading)
{
	const struct relay *relay = context;
	const struct opa_listener *listener = &relay->replay->listener;
	struct opa_reading shown = *reading;
	shown.process_name = redact_words(relay->query->redactor, reading->process_name);
	shown.program =
		redact_words(relay->query->redactor, reading->program ? reading->program : "");
	if (listener->on_reading)
		listener->on_reading(listener->context, &shown);
}

static void relay_loss(void *context, const struct opa_loss_report *loss)
{
	const struct opa_listener *listener = &((struct relay *)context)->replay->listener;
	if (listener->on_loss)
		listener->on_loss(listener->context, loss);
}

struct error *sharing_replay(struct loader *loader, const struct view *view,
			     const struct replay *replay)
{
	AUTO(relay_deinit)
	struct relay relay = {.query = view->symbolizer->query, .replay = replay};
	return loader_replay(loader, view,
			     &(struct replay){.on_sample = relay_sample,
					      .listener = {.on_recording = relay_recording,
							   .on_reading = relay_reading,
							   .on_loss = relay_loss,
							   .context = &relay},
					      .on_archive_end = relay_archive_end,
					      .is_cancelled = replay->is_cancelled});
}

const char *sharing_note(const struct query *query, const char *note)
{
	if (query->redactor && (strchr(note, '/') || strstr(note, "when recording")))
		return "warning: something could not be done; the details have been redacted";
	return redact_words(query->redactor, note);
}
