#include "record/opimport/oprofile/import.h"

#include <inttypes.h>
#include <sys/param.h>

#include "format/archive/losses.h"
#include "format/archive/types.h"
#include "format/archive/writer.h"
#include "format/base/map.h"
#include "format/base/progress.h"
#include "format/base/text.h"
#include "record/events/generic.h"
#include "record/opimport/oprofile/file.h"
#include "record/opimport/oprofile/images.h"
#include "record/opimport/oprofile/losses.h"
#include "record/opimport/oprofile/path.h"
#include "record/opimport/oprofile/session.h"
#include "record/os/host.h"

enum {
	SAMPLES_PER_CHECK = 1 << 18
};

struct converter {
	struct import *import;
	struct oprofile_session session;
	struct oprofile_images images;
	struct opa_recording recording;
	struct opa_event events[OPA_MAX_EVENTS];
	struct interner event_keys, task_keys;
	ARRAY(struct opa_task *) tasks;
	struct opa_writer *writer;
	struct arena arena;
};

static void converter_deinit(struct converter *converter)
{
	opa_writer_destroy(converter->writer);
	oprofile_images_deinit(&converter->images);
	oprofile_session_deinit(&converter->session);
	interner_deinit(&converter->event_keys);
	interner_deinit(&converter->task_keys);
	array_deinit(&converter->tasks);
	arena_deinit(&converter->arena);
}

static uint32_t event_number(struct converter *converter, const struct oprofile_path *path)
{
	const uint64_t key[] = {(uintptr_t)path->event, path->period, path->unit_mask};
	return intern(&converter->event_keys, key, sizeof(key));
}

static struct opa_event describe_event(const struct oprofile_path *path)
{
	const struct oprofile_name *known = oprofile_name_find(path->event, NULL);
	/* A session does not say whether either space was left out. */
	return (struct opa_event){
		.name = path->event,
		.description = "as OProfile recorded them",
		.weight_unit = known && strstr(known->generic_name, "cycles") ? "cycles" : "events",
		.unit_mask = path->unit_mask,
		.period = path->period,
		.counts_kernel = true,
		.counts_user = true,
	};
}

static struct error *describe_recording(struct converter *converter)
{
	struct opa_recording *recording = &converter->recording;
	const struct oprofile_file *first = &converter->session.parts.items->file;
	*recording = (struct opa_recording){
		.recorder = "OProfile, through opimport",
		.cpu_model = arena_take(&converter->arena,
					mem_printf("OProfile's type %" PRIu64, first->cpu_type)),
		.cpu_khz = first->cpu_khz,
		.tick_ns = 1,
		.events = converter->events,
	};
	array_for_each(part, &converter->session.parts) {
		const struct oprofile_path *path = &part->path;
		uint32_t number = event_number(converter, path);
		if (number == OPA_MAX_EVENTS)
			return error_create("%s holds more than the limit of %d events",
					    converter->import->input_path, OPA_MAX_EVENTS);
		if (number == recording->event_count)
			converter->events[recording->event_count++] = describe_event(path);
		if (path->tid != OPROFILE_NOT_SEPARATED)
			recording->default_split |= OPA_SPLIT_THREADS;
		if (path->cpu != OPROFILE_NOT_SEPARATED)
			recording->default_split |= OPA_SPLIT_CPUS;
	}
	return NULL;
}

static uint64_t id_or_zero(uint64_t id)
{
	return id == OPROFILE_NOT_SEPARATED ? 0 : id;
}

static struct opa_task *task_of(struct converter *converter, const struct oprofile_part *part)
{
	const struct oprofile_path *path = &part->path;
	struct opa_image *application = oprofile_image_stored(
		&converter->images,
		oprofile_image_find(&converter->images, part, &path->application));
	const uint64_t key[] = {(uintptr_t)application, path->tgid, path->tid};
	uint32_t number = intern(&converter->task_keys, key, sizeof(key));
	if (number == converter->tasks.count) {
		const char *name = path_base_name(path->application.name);
		const struct opa_task task = {.pid = id_or_zero(path->tgid),
					      .tid = id_or_zero(path->tid),
					      .process_name = name,
					      .thread_name = "",
					      .application = application};
		array_push(&converter->tasks, arena_copy(&converter->arena, &task, sizeof(task)));
	}
	return converter->tasks.items[number];
}

static struct opa_sample sample_of(struct converter *converter, const struct oprofile_part *part)
{
	const struct oprofile_path *path = &part->path;
	/* The timer of OProfile 0.9 has no period. */
	return (struct opa_sample){
		.weight = MAX(path->period, 1),
		.task = task_of(converter, part),
		.event = event_number(converter, path),
		.cpu = path->cpu < OPA_MAX_CPUS ? (int32_t)path->cpu : OPA_UNKNOWN_CPU,
	};
}

static struct error *add_samples(struct converter *converter, const struct oprofile_part *part)
{
	struct oprofile_images *images = &converter->images;
	struct oprofile_image *image = oprofile_image_find(images, part, &part->path.image);
	const struct opa_sample sample = sample_of(converter, part);
	uint64_t *written = &converter->import->samples;
	array_for_each(entry, &part->file.entries) {
		struct opa_frame *leaf = oprofile_image_frame(images, image, entry->key);
		for (uint64_t i = 0; i < entry->count; i++) {
			opa_writer_add_sample(converter->writer, &sample, OPA_UNWIND_NOT_WALKED,
					      &leaf, 1);
			if (++*written % SAMPLES_PER_CHECK)
				continue;
			progress_show("importing", *written, converter->session.samples);
			TRY(opa_writer_flush(converter->writer));
		}
	}
	return NULL;
}

/*
 * Either end may be a return address or an interrupted instruction, and nothing says which. As in
 * OProfile, each belongs to the function that holds the address itself.
 */
static void add_arcs(struct converter *converter, const struct oprofile_part *part)
{
	struct oprofile_images *images = &converter->images;
	struct oprofile_image *from = oprofile_image_find(images, part, &part->path.image);
	struct oprofile_image *to = oprofile_image_find(images, part, &part->path.callee);
	const struct opa_sample sample = sample_of(converter, part);
	array_for_each(entry, &part->file.entries) {
		struct opa_arc arc = {.sample = sample, .count = entry->count};
		arc.sample.weight *= entry->count;
		arc.caller = oprofile_image_frame(images, from, entry->key >> 32);
		arc.callee = oprofile_image_frame(images, to, (uint32_t)entry->key);
		opa_writer_add_arc(converter->writer, &arc);
	}
}

static void add_shortcomings(struct converter *converter)
{
	const struct oprofile_session *session = &converter->session;
	uint64_t losses[OPA_LOSS_COUNT] = {0};
	oprofile_losses_read(session->directory, losses);
	for (enum opa_loss kind = 0; kind < OPA_LOSS_COUNT; kind++)
		if (losses[kind])
			opa_writer_add_loss(converter->writer, kind, 0, 0, losses[kind]);
	losses_note(&converter->import->notes, session->samples, losses);
	array_for_each(flaw, &session->flaws.lines.keys)
		opa_writer_add_remark(converter->writer, flaw->bytes);
	if (session->flaws.lines.keys.count)
		opa_writer_mark_salvaged(converter->writer);
}

static struct error *add_parts(struct converter *converter)
{
	array_for_each(part, &converter->session.parts) {
		if (part->path.callee.text)
			add_arcs(converter, part);
		else
			TRY(add_samples(converter, part));
	}
	return NULL;
}

struct error *oprofile_import(struct import *import)
{
	AUTO(converter_deinit) struct converter converter = {.import = import};
	TRY(oprofile_session_read(&converter.session, import->input_path, &import->notes));
	TRY(describe_recording(&converter));
	/* Every binary stays open to the end. */
	host_allow_most_descriptors();
	oprofile_images_init(&converter.images, import, &converter.session);
	TRY(opa_writer_create(import->output.fd, import->output.path, &converter.recording,
			      &converter.writer));
	add_shortcomings(&converter);
	struct error *error = add_parts(&converter);
	progress_clear();
	TRY(error);
	oprofile_images_note_problems(&converter.images);
	return opa_writer_finish(converter.writer, 0, false);
}
