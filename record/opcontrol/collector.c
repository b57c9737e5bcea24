#include "record/opcontrol/collector.h"

#include "format/archive/losses.h"
#include "record/opcontrol/sessions.h"
#include "record/pipeline/pipeline.h"

#define STOPPED_BY "collection was stopped by an error: %s"

/* Passes the error on. */
static struct error *end_collection(struct collector *collector, struct error *error)
{
	if (collector->recorder)
		recorder_deinit(collector->recorder);
	free(collector->recorder);
	collector->recorder = NULL;
	free(collector->failure);
	collector->failure = error ? mem_strdup(error->message) : NULL;
	return error;
}

void collector_deinit(struct collector *collector)
{
	end_collection(collector, NULL);
	notes_deinit(&collector->notes);
}

struct error *collector_rehearse(const struct recorder_request *request)
{
	AUTO(notes_deinit) struct notes unsaid = {0};
	AUTO(recorder_deinit) struct recorder recorder;
	return recorder_init(&recorder, request, &unsaid);
}

struct error *collector_start(struct collector *collector)
{
	if (collector->recorder)
		return NULL;
	collector->recorder = mem_zeroed(1, sizeof(*collector->recorder));
	struct error *error =
		recorder_init(collector->recorder, collector->request, &collector->notes);
	if (error)
		return end_collection(collector, error);
	recorder_start(collector->recorder);
	free(collector->failure);
	collector->failure = NULL;
	return NULL;
}

struct error *collector_stop(struct collector *collector)
{
	if (collector->failure)
		notes_add(&collector->notes, "warning: " STOPPED_BY, collector->failure);
	if (!collector->recorder)
		return NULL;
	struct error *error = recorder_finish(collector->recorder);
	const struct pipeline_totals *totals = &collector->recorder->pipeline.totals;
	losses_note(&collector->notes, totals->samples, totals->losses);
	return end_collection(collector, error);
}

struct error *collector_dump(struct collector *collector)
{
	if (collector->failure)
		return error_create(STOPPED_BY, collector->failure);
	struct error *error = collector->recorder ? recorder_dump(collector->recorder) : NULL;
	return error ? end_collection(collector, error) : NULL;
}

struct error *collector_run_until(struct collector *collector, int fd)
{
	if (!collector->recorder) {
		poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1);
		return NULL;
	}
	bool is_readable;
	struct error *error = recorder_run_until(collector->recorder, fd, &is_readable);
	return error ? end_collection(collector, error) : NULL;
}

struct error *collector_clear_current(struct collector *collector, const char *saved_name)
{
	const char *directory = collector->request->output.session_directory;
	if (saved_name)
		TRY(sessions_check_save(directory, saved_name));
	bool was_collecting = collector->recorder;
	/* A reset is the cure for a full disk, so that must not prevent it. */
	struct error *error = collector_stop(collector);
	if (error)
		notes_add_warning(&collector->notes, error, "the last samples are missing");
	error = saved_name ? sessions_save(directory, saved_name) : sessions_reset(directory);
	struct error *restart_error = was_collecting ? collector_start(collector) : NULL;
	if (error && restart_error)
		notes_add_warning(&collector->notes, restart_error, "collection has stopped");
	return error ? error : restart_error;
}
