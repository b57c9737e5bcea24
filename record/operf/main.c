#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>

#include "format/archive/losses.h"
#include "record/launcher.h"
#include "record/operf/options.h"

/* OProfile's exit statuses for its own failures. */
enum {
	EXIT_USAGE = 1,
	EXIT_CANNOT_RECORD = 2
};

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

static void say_outcome(const struct recorder *recorder, int wait_status, struct notes *notes)
{
	if (WIFSIGNALED(wait_status))
		fprintf(stderr, "profiled app killed by signal %d\n", WTERMSIG(wait_status));
	else if (WEXITSTATUS(wait_status))
		fprintf(stderr, "profiled app exited with the following status: %d\n",
			WEXITSTATUS(wait_status));
	const struct pipeline_totals *totals = &recorder->pipeline.totals;
	size_t survivors = recorder->pipeline.tasks.process_by_pid.count;
	if (survivors && !totals->losses[OPA_LOST_RECORDS])
		notes_add(notes,
			  "the command left processes running (%zu); they are recorded only up to "
			  "now",
			  survivors);
	array_for_each(remark, &recorder->pipeline.tasks.runtime_context.remarks.lines.keys)
		notes_add(notes, "warning: %s", (const char *)remark->bytes);
	losses_note(notes, totals->samples, totals->losses);
	AUTO_FREE char *cut = mem_printf(" (%" PRIu64 " with a cut stack)", totals->cut_stacks);
	notes_add(notes, "wrote %" PRIu64 " samples%s to %s", totals->samples,
		  totals->cut_stacks ? cut : "", recorder->output.path);
	command_say_notes(&operf_command, notes);
	fprintf(stderr, "\nProfiling done.\n");
}

static int record(struct recorder *recorder, struct launcher *launcher, struct notes *notes)
{
	struct error *error = launcher_release(launcher);
	if (error)
		return fail(error, EXIT_USAGE);
	error = output_commit(&recorder->output);
	if (error)
		notes_add_warning(notes, error, "recording under a temporary name");
	notes_add(notes, "Profiler started");
	command_say_notes(&operf_command, notes);

	error = NULL;
	while (!launcher->has_ended && !(error = recorder_run_until(recorder, launcher->signal_fd)))
		launcher_handle_signal(launcher);
	if (!error)
		error = recorder_finish(recorder);
	if (error) {
		notes_add_warning(notes, error,
				  "recording has stopped, and what was written before can be read");
		command_say_notes(&operf_command, notes);
		/* Our trouble is no reason to end the command. */
		while (!launcher->has_ended)
			launcher_handle_signal(launcher);
		int status = launcher_exit_status(launcher);
		return status ? status : EXIT_FAILURE;
	}
	append_to_log(recorder);
	say_outcome(recorder, launcher->wait_status, notes);
	return launcher_exit_status(launcher);
}

int main(int argc, char **argv)
{
	(void)argc;
	struct recorder_request request;
	struct error *error = operf_options_parse(argv, &request);
	if (error || !request.command)
		return command_finish(&operf_command, error);

	AUTO(launcher_deinit) struct launcher launcher;
	error = launcher_init(&launcher, request.command);
	if (error)
		return fail(error, EXIT_CANNOT_RECORD);
	/* Stack copies come and go in bursts; giving their pages back each time costs more than
	 * unwinding. */
	mallopt(M_TRIM_THRESHOLD, 4 << 20);
	AUTO(notes_deinit) struct notes notes = {0};
	AUTO(recorder_deinit) struct recorder recorder;
	error = recorder_init(&recorder, &request, launcher.pid, &notes);
	return error ? fail(error, EXIT_CANNOT_RECORD) : record(&recorder, &launcher, &notes);
}
