#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <time.h>

#include "format/archive/losses.h"
#include "format/archive/output.h"
#include "format/archive/types.h"
#include "format/base/command_line.h"
#include "format/base/notes.h"
#include "format/base/text.h"
#include "record/accounting/accounting.h"
#include "record/accounting/charges.h"
#include "record/operf/options.h"
#include "record/os/cpu_time.h"
#include "record/os/host.h"
#include "record/os/launcher.h"
#include "record/pipeline/pipeline.h"
#include "record/pipeline/tasks.h"
#include "record/pipeline/wall_clock.h"
#include "record/session/recorder.h"

/* OProfile's exit statuses for its own failures. */
enum {
	EXIT_USAGE = 1,
	EXIT_CANNOT_RECORD = 2
};

/* A shorter command may have waited only to be loaded. */
#define LEAST_TELLING_NS 2e8

static int fail(struct error *error, int status)
{
	command_finish(&operf_command, error);
	return status;
}

/* The log is there for OProfile's scripts. The archive has the same facts, so failure is ignored.
 */
static void append_to_log(const struct recorder *recorder)
{
	const char *path = recorder->output.log_path;
	AUTO_CLOSE int fd =
		path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK, 0600)
		     : -1;
	if (fd < 0)
		return;
	const struct pipeline_totals *totals = &recorder->pipeline.totals;
	time_t started = (time_t)(recorder->recording.start_unix_ns / 1000000000);
	time_t stopped = time(NULL);
	char text[32];
	dprintf(fd, "Profiling started at %s", ctime_r(&started, text));
	dprintf(fd, "Profiling stopped at %s", ctime_r(&stopped, text));
	dprintf(fd,
		"Nr. non-backtrace samples: %" PRIu64 "\nNr. kernel samples: %" PRIu64
		"\nNr. user space samples: %" PRIu64
		"\nNr. samples lost reported by perf_events kernel: %" PRIu64 "\n\n",
		totals->samples, totals->kernel_samples, totals->samples - totals->kernel_samples,
		totals->losses[OPA_LOST_SAMPLES]);
}

static void say_notes(struct recorder *recorder)
{
	command_say_notes(&operf_command, recorder->notes);
	/* A recorder that is always on must not gather them for ever. */
	if (recorder->request->rotation_ns)
		notes_deinit(recorder->notes);
}

static void say_next(struct recorder *recorder)
{
	const struct output_request *output = &recorder->request->output;
	const char *series = recorder->rotation.prefix;
	const char *path = series ? series : recorder->output.path;
	AUTO_FREE char *quoted = text_join_command(&path, 1);
	bool is_default = !series && !output->path && !output->session_directory;
	notes_add(recorder->notes, "next: opreport --summary%s%s%s%s", is_default ? "" : " ",
		  path[0] == '-' ? "./" : "", is_default ? "" : quoted, series ? "-*.opa" : "");
}

static void say_outcome(struct recorder *recorder)
{
	append_to_log(recorder);
	const struct pipeline_totals *totals = &recorder->pipeline.totals;
	losses_note(recorder->notes, totals->samples, totals->losses);
	for (size_t event = 0; event < recorder->recording.event_count; event++) {
		const struct balance *balance = &recorder->accounting.balances[event];
		unsampled_note(recorder->notes, (uint64_t)(balance->sampled + balance->unsampled),
			       (uint64_t)balance->unsampled);
	}
	if (recorder->pipeline.wall)
		wall_clock_summarize(recorder->pipeline.wall, recorder->notes);
	AUTO_FREE char *cut =
		mem_printf(" (%" PRIu64 " with a cut stack)", totals->truncated_stacks);
	const char *series = recorder->rotation.prefix;
	notes_add(recorder->notes, "wrote %" PRIu64 " samples%s to %s%s", totals->samples,
		  totals->truncated_stacks ? cut : "", series ? series : recorder->output.path,
		  series ? "-TIME.opa" : "");
	if (totals->samples)
		say_next(recorder);
	say_notes(recorder);
	fprintf(stderr, "\nProfiling done.\n");
}

static void say_started(struct recorder *recorder)
{
	notes_add(recorder->notes, "Profiler started");
	say_notes(recorder);
}

static void say_stopped(struct recorder *recorder, struct error *error)
{
	notes_add_warning(recorder->notes, error,
			  "recording has stopped, and what was written before can be read");
	say_notes(recorder);
}

/* Of descendants that nobody waited for, only their events know the running time. */
static void note_if_mostly_waiting(const struct recorder *recorder)
{
	const struct accounting *accounting = &recorder->accounting;
	const struct kernel_reading *last = &accounting->charges.latest;
	double elapsed_ns = (double)(last->time_ns - recorder->pipeline.sink.start_ns);
	double busy_ns = (double)MAX(last->charged.ns[CPU_TOTAL], last->running_ns);
	if (recorder->request->rotation_ns)
		elapsed_ns = (double)(last->time_ns - recorder->series_start_ns);
	if (!recorder->request->is_wall && !recorder->request->delay_ns &&
	    elapsed_ns >= LEAST_TELLING_NS && busy_ns < elapsed_ns / 2)
		notes_add(
			recorder->notes,
			"the command was off the CPU for %.0f%% of its %.1f s; --wall shows where "
			"it waits",
			100 * (1 - busy_ns / elapsed_ns), elapsed_ns / 1e9);
}

static void say_command_outcome(const struct recorder *recorder, int wait_status)
{
	if (WIFSIGNALED(wait_status))
		fprintf(stderr, "profiled app killed by signal %d\n", WTERMSIG(wait_status));
	else if (WEXITSTATUS(wait_status))
		fprintf(stderr, "profiled app exited with the following status: %d\n",
			WEXITSTATUS(wait_status));
	size_t survivors = tasks_count_running(&recorder->pipeline.tasks);
	if (survivors && !recorder->pipeline.totals.losses[OPA_LOST_RECORDS])
		notes_add(recorder->notes,
			  "the command left processes running (%zu); they are recorded only up to "
			  "now",
			  survivors);
}

/* A mistyped command must not cost the earlier recording. */
static bool withdraw_if_failed_at_once(struct recorder *recorder, const struct launcher *launcher)
{
	if (!launcher->has_ended || !launcher->wait_status ||
	    recorder->pipeline.totals.samples >= 100 ||
	    host_time_ns(CLOCK_MONOTONIC) + recorder->request->delay_ns - recorder->start_ns >=
		    2000000000 ||
	    !output_withdraw(&recorder->output, recorder->notes))
		return false;
	notes_add(recorder->notes,
		  "the command failed at once, so this run is dropped and the earlier %s is back",
		  recorder->output.path);
	say_notes(recorder);
	return true;
}

static int record_command(struct recorder *recorder, struct launcher *launcher)
{

	struct error *error = launcher_release(launcher);
	if (error)
		return fail(error, EXIT_USAGE);
	recorder_start(recorder);
	say_started(recorder);
	while (!error && !launcher->has_ended && !recorder->is_done) {
		bool has_signal;
		error = recorder_run_until(recorder, launcher->signal_fd, &has_signal);
		if (has_signal)
			launcher_handle_signal(launcher);
		say_notes(recorder);
	}
	recorder->has_command_failed = launcher->has_ended && launcher->wait_status;
	if (!error)
		error = recorder_finish(recorder);
	bool has_failed = error || recorder->has_misnamed;
	if (error) {
		say_stopped(recorder, error);
	} else {
		if (launcher->has_ended)
			say_command_outcome(recorder, launcher->wait_status);
		else
			notes_add(recorder->notes,
				  "the time is up; the command runs on, unrecorded");
		if (!withdraw_if_failed_at_once(recorder, launcher)) {
			note_if_mostly_waiting(recorder);
			say_outcome(recorder);
		}
	}
	/* Neither our trouble nor our time limit is a reason to end the command. */
	while (!launcher->has_ended)
		launcher_handle_signal(launcher);
	int status = launcher_exit_status(launcher);
	return status || !has_failed ? status : EXIT_FAILURE;
}

static int record_until_stopped(struct recorder *recorder, int signal_fd)
{
	recorder_start(recorder);
	/* In OProfile's words, from which scripts take the process id. */
	printf("operf: Press Ctl-c or 'kill -SIGINT %d' to stop profiling\n", (int)getpid());
	fflush(stdout);
	say_started(recorder);
	struct error *error = NULL;
	for (bool has_signal = false; !error && !has_signal && !recorder->is_done;) {
		error = recorder_run_until(recorder, signal_fd, &has_signal);
		say_notes(recorder);
	}
	if (!error)
		error = recorder_finish(recorder);
	if (error) {
		say_stopped(recorder, error);
		return EXIT_FAILURE;
	}
	say_outcome(recorder);
	return recorder->has_misnamed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int record(struct recorder_request *request, struct launcher *launcher, int signal_fd)
{
	AUTO(notes_deinit) struct notes notes = {0};
	AUTO(recorder_deinit) struct recorder recorder;
	struct error *error = recorder_init(&recorder, request, &notes);
	if (error)
		return fail(error, EXIT_CANNOT_RECORD);
	return launcher ? record_command(&recorder, launcher)
			: record_until_stopped(&recorder, signal_fd);
}

static int run_command(struct operf_options *options)
{
	AUTO(launcher_deinit) struct launcher launcher;
	struct error *error = launcher_init(&launcher, options->command);
	if (error)
		return fail(error, EXIT_CANNOT_RECORD);
	array_push(&options->request.target.pids, (uint32_t)launcher.pid);
	return record(&options->request, &launcher, -1);
}

int main(int argc, char **argv)
{
	(void)argc;
	AUTO(operf_options_deinit) struct operf_options options = {0};
	struct error *error = operf_options_parse(argv, &options);
	if (error || options.is_answered)
		return command_finish(&operf_command, error);
	if (options.command)
		return run_command(&options);
	AUTO_CLOSE int signal_fd = -1;
	error = stop_signals_open(&signal_fd);
	return error ? fail(error, EXIT_CANNOT_RECORD) : record(&options.request, NULL, signal_fd);
}
