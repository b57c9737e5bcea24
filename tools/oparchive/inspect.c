#include "tools/oparchive/inspect.h"

#include <inttypes.h>
#include <time.h>

#include "format/archive/losses.h"
#include "format/archive/reader.h"
#include "format/archive/segment.h"
#include "format/archive/types.h"
#include "format/base/identity.h"
#include "format/base/map.h"
#include "format/base/text.h"

struct inspection {
	struct opa_reader *reader;
	const struct opa_summary *summary;
	uint64_t samples, unsampled, cut_stacks, duration_ns;
	uint64_t losses[OPA_LOSS_COUNT];
	struct interner images; /* as lines to print */
};

static void inspection_deinit(struct inspection *inspection)
{
	opa_reader_destroy(inspection->reader);
	interner_deinit(&inspection->images);
}

static void add_image(struct inspection *inspection, const struct opa_image *image)
{
	char hex[IDENTITY_TEXT_SIZE];
	identity_to_hex(&image->identity, hex);
	AUTO_FREE char *line =
		mem_printf("%s%s %s", image->identity.kind == IDENTITY_CONTENT_HASH ? "hash:" : "",
			   *hex ? hex : "-", image->path);
	intern_string(&inspection->images, line);
}

static struct error *inspect(struct inspection *inspection, const char *path, struct notes *notes)
{
	TRY(opa_reader_create(path, &inspection->reader));
	uint64_t serial = 0;
	size_t images_seen = 0;
	for (struct opa_read_sample sample; opa_reader_next(inspection->reader, &sample);) {
		const struct opa_segment *segment = sample.segment;
		if (segment->serial != serial)
			images_seen = 0;
		serial = segment->serial;
		while (images_seen < segment->images.count)
			add_image(inspection, segment->images.items[images_seen++]);
		inspection->samples++;
		inspection->unsampled +=
			segment->frames.items[sample.leaf]->function->image->kind ==
			OPA_IMAGE_UNSAMPLED;
		inspection->cut_stacks +=
			opa_stack_is_truncated(segment->nodes.items[sample.callers].unwind_status);
	}
	TRY(opa_reader_refusal(inspection->reader));
	inspection->summary = opa_reader_summary(inspection->reader);
	array_for_each(recording, &inspection->summary->recordings) {
		inspection->duration_ns += (*recording)->duration_ns;
		for (size_t i = 0; i < OPA_LOSS_COUNT; i++)
			inspection->losses[i] += (*recording)->losses[i];
	}
	losses_note(notes, inspection->samples, inspection->losses);
	return NULL;
}

static void put_text(FILE *out, const char *key, const char *text)
{
	AUTO_FREE char *printable = text_printable(text);
	fprintf(out, "%s: %s\n", key, printable);
}

static void put_number(FILE *out, const char *key, uint64_t number)
{
	fprintf(out, "%s: %" PRIu64 "\n", key, number);
}

static void put_event(FILE *out, const struct opa_event *event)
{
	const char *const scopes[] = {"nothing", "user space only", "kernel only",
				      "kernel and user space"};
	const char *scope = scopes[2 * (event->counts_kernel != 0) + (event->counts_user != 0)];
	AUTO_FREE char *text =
		event->frequency_hz
			? mem_printf("%s at %" PRIu64 " Hz, %s", event->name, event->frequency_hz,
				     scope)
			: mem_printf("%s every %" PRIu64 ", %s", event->name, event->period, scope);
	put_text(out, "event", text);
}

static void put_recording(FILE *out, const struct opa_recording *recording)
{
	char started[64] = "";
	struct tm parts;
	time_t seconds = (time_t)(recording->start_unix_ns / 1000000000);
	if (seconds && gmtime_r(&seconds, &parts))
		strftime(started, sizeof(started), "%Y-%m-%dT%H:%M:%SZ", &parts);
	put_text(out, "command", recording->command);
	put_text(out, "started", started);
	put_text(out, "host", recording->host);
	put_text(out, "kernel", recording->kernel_release);
	put_text(out, "machine", recording->machine);
	put_text(out, "cpu", recording->cpu_model);
	put_number(out, "cpus", recording->cpu_count);
	put_text(out, "recorder", recording->recorder);
	put_number(out, "stack-copy", recording->stack_copy_size);
	for (size_t i = 0; i < recording->event_count; i++)
		put_event(out, &recording->events[i]);
}

static bool is_salvaged(const struct opa_summary *summary)
{
	array_for_each(recording, &summary->recordings)
		if ((*recording)->is_salvaged)
			return true;
	return false;
}

struct error *inspect_describe(const char *path, FILE *out, struct notes *notes)
{
	AUTO(inspection_deinit) struct inspection inspection = {0};
	TRY(inspect(&inspection, path, notes));
	const struct opa_summary *summary = inspection.summary;
	struct error *flaw = opa_reader_check(inspection.reader);
	put_text(out, "file", path);
	fprintf(out, "format: %u.%u\n", summary->major, summary->minor);
	put_text(out, "complete", flaw || is_salvaged(summary) ? "no" : "yes");
	put_number(out, "bytes", summary->file_size);
	put_number(out, "samples", inspection.samples);
	put_number(out, "truncated", inspection.cut_stacks);
	put_number(out, "unsampled", inspection.unsampled);
	put_number(out, "lost", inspection.losses[OPA_LOST_SAMPLES]);
	put_number(out, "lost-records", inspection.losses[OPA_LOST_RECORDS]);
	put_number(out, "throttled", inspection.losses[OPA_THROTTLES]);
	if (inspection.losses[OPA_LOST_SWITCHES])
		put_number(out, "lost-switches", inspection.losses[OPA_LOST_SWITCHES]);
	fprintf(out, "seconds: %.3f\n", (double)inspection.duration_ns / 1e9);
	put_number(out, "segments", summary->segments);
	put_number(out, "recordings", summary->recordings.count);
	array_for_each(recording, &summary->recordings)
		put_recording(out, &(*recording)->recording);
	array_for_each(image, &inspection.images.keys)
		put_text(out, "image", image->bytes);
	if (flaw)
		notes_add_warning(notes, flaw, "only what is sound is counted");
	return NULL;
}

struct error *inspect_verify(const char *path, FILE *out, struct notes *notes)
{
	AUTO(inspection_deinit) struct inspection inspection = {0};
	TRY(inspect(&inspection, path, notes));
	struct error *flaw = opa_reader_check(inspection.reader);
	AUTO_FREE char *printable = text_printable(path);
	fprintf(out, "%s: %s, %" PRIu64 " sound samples\n", printable, flaw ? "FAILED" : "ok",
		inspection.samples);
	return flaw;
}
