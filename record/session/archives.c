#include "record/session/archives.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/random.h>

#include "format/archive/output.h"
#include "format/archive/writer.h"
#include "format/base/notes.h"
#include "record/accounting/accounting.h"
#include "record/accounting/long_losses.h"
#include "record/capture/sampler.h"
#include "record/events/event.h"
#include "record/os/host.h"
#include "record/pipeline/pipeline.h"
#include "record/session/rotation.h"

void archives_spare_short_one(struct recorder *recorder, uint64_t end_ns)
{
	uint64_t least_ns = MIN(FLUSH_INTERVAL_NS, recorder->request->rotation_ns) / 2;
	if (end_ns - least_ns < recorder->next_archive_ns &&
	    recorder->next_archive_ns != recorder->start_ns)
		recorder->next_archive_ns = UINT64_MAX;
}

/* On success it takes the place of the current one, if there is any. */
static struct error *archives_open(struct recorder *recorder, uint64_t start_ns)
{
	const struct recorder_request *request = recorder->request;
	struct opa_recording *recording = &recorder->recording;
	if (getentropy(&recording->id, sizeof(recording->id)) != 0)
		return error_from_errno("cannot record: cannot get random bytes");
	if (request->rotation_ns && !recording->series) {
		recording->series = recording->id;
		recorder->series_start_ns = start_ns;
	}
	recording->series_offset_ns = recording->series ? start_ns - recorder->series_start_ns : 0;
	recording->start_unix_ns =
		host_time_ns(CLOCK_REALTIME) - (host_time_ns(CLOCK_MONOTONIC) - start_ns);
	AUTO_FREE char *path =
		request->rotation_ns ? rotation_path(&recorder->rotation, recording->start_unix_ns)
				     : NULL;
	AUTO(output_deinit) struct output output;
	TRY(output_init(&output, path ? &(struct output_request){.path = path} : &request->output));
	struct opa_writer *writer;
	TRY(opa_writer_create(output.fd, output.path, recording, &writer));
	opa_writer_destroy(recorder->writer);
	recorder->writer = writer;
	struct output earlier = recorder->output;
	recorder->output = output;
	output = earlier;
	recorder->start_ns = start_ns;
	return NULL;
}

struct error *archives_open_first(struct recorder *recorder, uint64_t now_ns)
{
	const struct recorder_request *request = recorder->request;
	struct delay *delay = &recorder->delay;
	if (request->delay_ns) {
		delay->fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
		TRY(opa_writer_create(delay->fd, "/dev/null", &recorder->recording,
				      &delay->writer));
	}
	TRY(archives_open(recorder, now_ns + request->delay_ns));
	/* A command's times count from its exec. */
	pipeline_begin_archive(&recorder->pipeline,
			       delay->writer ? delay->writer : recorder->writer,
			       request->program ? 0 : now_ns);
	return NULL;
}

static void note_delayed(struct recorder *recorder)
{
	struct delay *delay = &recorder->delay;
	delay->totals = recorder->pipeline.totals;
	for (size_t event = 0; event < recorder->recording.event_count; event++) {
		delay->sampled[event] = recorder->accounting.balances[event].sampled;
		delay->unsampled[event] = recorder->accounting.balances[event].unsampled;
	}
}

static void end_delay(struct recorder *recorder)
{
	note_delayed(recorder);
	const uint64_t *losses = recorder->pipeline.totals.losses;
	recorder->lost_before = losses[OPA_LOST_SAMPLES] + losses[OPA_LOST_RECORDS];
	pipeline_begin_archive(&recorder->pipeline, recorder->writer, recorder->start_ns);
	/* What could not be done at the start, and mappings that were lost then, still matter. */
	recorder->pipeline.sink.warnings.taken = 0;
	if (losses[OPA_LOST_RECORDS])
		opa_writer_add_loss(recorder->writer, OPA_LOST_RECORDS, 0, 0,
				    losses[OPA_LOST_RECORDS]);
	opa_writer_destroy(recorder->delay.writer);
	recorder->delay.writer = NULL;
}

void archives_leave_out_delay(struct recorder *recorder)
{
	const struct delay *delay = &recorder->delay;
	if (delay->writer) {
		note_delayed(recorder);
		notes_add(recorder->notes,
			  "warning: the recording ended before --delay did, so it is empty");
	}
	struct pipeline_totals *totals = &recorder->pipeline.totals;
	totals->samples -= delay->totals.samples;
	totals->kernel_samples -= delay->totals.kernel_samples;
	totals->truncated_stacks -= delay->totals.truncated_stacks;
	for (enum opa_loss kind = 0; kind < OPA_LOSS_COUNT; kind++)
		totals->losses[kind] -= kind == OPA_LOST_RECORDS ? 0 : delay->totals.losses[kind];
	for (size_t event = 0; event < recorder->recording.event_count; event++) {
		recorder->accounting.balances[event].sampled -= delay->sampled[event];
		recorder->accounting.balances[event].unsampled -= delay->unsampled[event];
	}
}

void archives_plan_next(struct recorder *recorder, uint64_t start_ns)
{
	uint64_t rotation_ns = recorder->request->rotation_ns;
	recorder->next_archive_ns = rotation_ns ? start_ns + rotation_ns : UINT64_MAX;
	archives_spare_short_one(recorder, recorder->end_ns);
}

void archives_name(struct recorder *recorder)
{
	struct error *error = output_commit(&recorder->output);
	if (recorder->output.notice)
		notes_add(recorder->notes, "%s", recorder->output.notice);
	recorder->has_misnamed |= error != NULL;
	if (error) {
		AUTO_FREE char *outcome = mem_printf("recording to %s", recorder->output.path);
		notes_add_warning(recorder->notes, error, outcome);
	}
}

struct error *archives_close(struct recorder *recorder, uint64_t end_ns, enum opa_stop stop)
{
	opa_writer_set_stop(recorder->writer, stop, recorder->has_command_failed);
	TRY(opa_writer_finish(recorder->writer, end_ns - recorder->start_ns, false));
	/* Network file systems report a full disk only when a descriptor is closed. */
	int duplicate = dup(recorder->output.fd);
	if (duplicate >= 0 && close(duplicate) != 0)
		return error_from_errno("cannot write %s", recorder->output.path);
	return NULL;
}

static void note_losses(struct recorder *recorder)
{
	const uint64_t *losses = recorder->pipeline.totals.losses;
	uint64_t lost = losses[OPA_LOST_SAMPLES] + losses[OPA_LOST_RECORDS];
	if (lost > recorder->lost_before)
		notes_add(recorder->notes,
			  "warning: the recorder fell behind, and %s lacks %ju samples and other "
			  "records",
			  recorder->output.path, (uintmax_t)(lost - recorder->lost_before));
	recorder->lost_before = lost;
}

void archives_end_contents(struct recorder *recorder, uint64_t end_ns)
{
	accounting_reconcile(&recorder->accounting, end_ns, RECONCILE_ARCHIVE);
	sampler_note_lowered_limit(&recorder->sampler, recorder->notes);
	pipeline_end_archive(&recorder->pipeline);
}

struct error *archives_survive(struct recorder *recorder, struct error *error)
{
	if (!error || !recorder->request->rotation_ns)
		return error;
	if (!recorder->write_failure)
		notes_add(
			recorder->notes,
			"warning: %s; samples are counted as lost until an archive can be written",
			error->message);
	error_destroy(recorder->write_failure);
	recorder->write_failure = error;
	return NULL;
}

static void note_recovery(struct recorder *recorder, const struct opa_unwritten *unwritten)
{
	uint64_t sum = 0;
	for (uint32_t event = 0; event < recorder->recording.event_count; event++) {
		uint64_t count = unwritten[event].samples + unwritten[event].lost;
		if (count)
			opa_writer_add_loss(recorder->writer, OPA_LOST_SAMPLES, event, 0, count);
		sum += count;
		recorder->unwritten += unwritten[event].samples;
	}
	notes_add(&recorder->pipeline.sink.warnings,
		  "the %ju samples before this archive could not be written, and are counted as "
		  "lost in it",
		  (uintmax_t)sum);
	error_destroy(recorder->write_failure);
	recorder->write_failure = NULL;
}

static void rotate(struct recorder *recorder, uint64_t boundary_ns)
{
	if (!recorder->write_failure) {
		note_losses(recorder);
		archives_survive(recorder,
				 archives_close(recorder, boundary_ns, OPA_STOP_ROTATION));
	}
	rotation_add(&recorder->rotation, recorder->output.path);
	struct opa_unwritten unwritten[EVENTS_MAX] = {0};
	for (uint32_t event = 0; event < recorder->recording.event_count; event++)
		unwritten[event] = opa_writer_unwritten(recorder->writer, event);
	struct error *error = archives_open(recorder, boundary_ns);
	if (!error) {
		archives_name(recorder);
		pipeline_begin_archive(&recorder->pipeline, recorder->writer, boundary_ns);
		if (recorder->write_failure)
			note_recovery(recorder, unwritten);
	}
	archives_survive(recorder, error);
}

void archives_begin_next(struct recorder *recorder)
{
	uint64_t boundary_ns = recorder->next_archive_ns;
	if (!recorder->is_stopped && accounting_reading_ns(&recorder->accounting) < boundary_ns)
		accounting_read(&recorder->accounting);
	archives_end_contents(recorder, boundary_ns);
	if (recorder->delay.writer)
		end_delay(recorder);
	else
		rotate(recorder, boundary_ns);
	archives_plan_next(recorder, boundary_ns);
	long_losses_apply(&recorder->accounting.long_losses, &recorder->pipeline,
			  recorder->next_archive_ns);
}

void archives_keep_within_size(struct recorder *recorder)
{
	uint64_t limit = recorder->request->kept_size;
	off_t size = lseek(recorder->output.fd, 0, SEEK_CUR);
	if (!limit || size < 0 || recorder->delay.writer)
		return;
	rotation_prune(&recorder->rotation, limit - MIN(limit, (uint64_t)size), recorder->notes);
	/* Otherwise a single archive could outgrow the limit, or leave room for no other. */
	if ((uint64_t)size > limit / 2)
		recorder->next_archive_ns =
			MIN(recorder->next_archive_ns, host_time_ns(CLOCK_MONOTONIC));
}
