#include <poll.h>
#include <sys/wait.h>

#include "format/base/command_line.h"
#include "format/base/notes.h"
#include "format/base/output_file.h"
#include "record/ocount/attach.h"
#include "record/ocount/counters.h"
#include "record/ocount/options.h"
#include "record/ocount/report.h"
#include "record/os/host.h"
#include "record/os/launcher.h"

/* Threads have no descriptor to wait on before Linux 6.9, so we look this often. */
enum {
	TICK_NS = 100000000
};

struct run {
	struct count_request *request;
	struct launcher *launcher; /* NULL unless there is a command */
	int signal_fd;
	struct counters counters;
	struct count_report report;
	struct output_file file;
	uint64_t start_ns;
};

static void run_deinit(struct run *run)
{
	counters_deinit(&run->counters);
	array_deinit(&run->report.rows);
	output_file_deinit(&run->file);
}

static const char *find_program(const char *name, struct arena *arena)
{
	char *path = host_find_program(name);
	return path ? arena_take(arena, path) : name;
}

static void describe_subject(struct count_request *request, struct count_report *report)
{
	static const char *const subjects[] = {
		[COUNT_SYSTEM] = "the whole system",
		[COUNT_CPUS] = "the specified CPU(s)",
		[COUNT_PROCESSES] = "the specified process(es)",
		[COUNT_THREADS] = "the specified thread(s)",
	};
	report->subject = request->mode == COUNT_COMMAND
				  ? find_program(request->command[0], &request->arena)
				  : subjects[request->mode];
	if (request->separates_cpus || request->separates_threads)
		report->id_heading = request->separates_cpus ? "CPU" : "Task ID";
}

static struct error *start(struct run *run)
{
	struct count_request *request = run->request;
	AUTO(notes_deinit) struct notes notes = {0};
	struct error *error = attach_counters(request, run->launcher ? run->launcher->pid : 0,
					      &notes, &run->counters);
	if (!error || request->is_verbose)
		command_say_notes(&ocount_command, &notes);
	TRY(error);
	TRY(output_file_open(&run->file, request->output_path,
			     output_guard_of_command(request->command)));
	describe_subject(request, &run->report);
	/* Drops what was counted while the others were being opened. */
	TRY(counters_read(&run->counters, false, &run->report.rows));
	run->start_ns = host_time_ns(CLOCK_MONOTONIC);
	if (run->launcher)
		return launcher_release(run->launcher);
	printf("ocount: Press Ctl-c or 'kill -SIGINT %d' to stop counting\n", getpid());
	/* Better now than after hours of counting. */
	return fflush(stdout) != 0 && !request->output_path
		       ? error_from_errno("cannot write the output")
		       : NULL;
}

/* False if counting ends before the deadline. */
static bool wait_until(struct run *run, uint64_t deadline_ns)
{
	bool watches_tasks = count_request_is_for_tasks(run->request);
	for (;;) {
		uint64_t now_ns = host_time_ns(CLOCK_MONOTONIC);
		uint64_t wait_ns = now_ns < deadline_ns ? deadline_ns - now_ns : 0;
		if (watches_tasks && wait_ns > TICK_NS)
			wait_ns = TICK_NS;
		const struct timespec timeout = {(time_t)(wait_ns / 1000000000),
						 (long)(wait_ns % 1000000000)};
		struct pollfd signals = {.fd = run->signal_fd, .events = POLLIN};
		if (ppoll(&signals, 1,
			  deadline_ns == UINT64_MAX && !watches_tasks ? NULL : &timeout,
			  NULL) > 0) {
			if (!run->launcher)
				return false;
			launcher_handle_signal(run->launcher);
			if (run->launcher->has_ended)
				return false;
		}
		if (watches_tasks && attached_tasks_have_ended(run->request))
			return false;
		if (host_time_ns(CLOCK_MONOTONIC) >= deadline_ns)
			return true;
	}
}

static struct error *print_counts(struct run *run)
{
	struct count_report *report = &run->report;
	FILE *out = run->file.stream;
	TRY(counters_read(&run->counters, report->id_heading != NULL, &report->rows));
	report->duration_ns = host_time_ns(CLOCK_MONOTONIC) - run->start_ns;
	if (run->request->interval_ns)
		report->unix_time_ns = host_time_ns(CLOCK_REALTIME);
	if (run->request->is_brief)
		count_report_print_brief(report, out);
	else
		count_report_print_table(report, out);
	return output_file_publish(&run->file);
}

static struct error *count(struct run *run)
{
	const struct count_request *request = run->request;
	uint64_t step_ns = request->interval_ns;
	for (uint64_t printed = 1;; printed++) {
		uint64_t deadline_ns = UINT64_MAX;
		/* After a stop, the intervals that were missed are not printed empty. */
		if (step_ns) {
			uint64_t elapsed_ns = host_time_ns(CLOCK_MONOTONIC) - run->start_ns;
			deadline_ns = run->start_ns + (elapsed_ns / step_ns + 1) * step_ns;
		}
		bool goes_on = wait_until(run, deadline_ns);
		TRY(print_counts(run));
		if (!goes_on || printed == request->interval_limit)
			return NULL;
	}
}

static int count_command(struct count_request *request)
{
	AUTO(launcher_deinit) struct launcher launcher;
	struct error *error = launcher_init(&launcher, request->command);
	AUTO(run_deinit)
	struct run run = {.request = request,
			  .launcher = &launcher,
			  .signal_fd = launcher.signal_fd,
			  .counters.events = &request->events};
	if (error || (error = start(&run)))
		return command_finish(&ocount_command, error);
	int own_status = command_finish(&ocount_command, count(&run));
	counters_deinit(&run.counters);
	if (!launcher.has_ended)
		command_say(&ocount_command,
			    "counting has stopped; waiting for the command to end");
	while (!launcher.has_ended)
		launcher_handle_signal(&launcher);
	int status = launcher_exit_status(&launcher);
	if (WIFSIGNALED(launcher.wait_status))
		fprintf(stderr, "app process killed by signal %d\n",
			WTERMSIG(launcher.wait_status));
	else if (status)
		fprintf(stderr, "app process exited with the following status: %d\n", status);
	return status ? status : own_status;
}

static struct error *count_until_stopped(struct count_request *request)
{
	AUTO_CLOSE int signal_fd = -1;
	TRY(stop_signals_open(&signal_fd));
	AUTO(run_deinit)
	struct run run = {
		.request = request, .signal_fd = signal_fd, .counters.events = &request->events};
	TRY(start(&run));
	return count(&run);
}

int main(int argc, char **argv)
{
	(void)argc;
	AUTO(count_request_deinit) struct count_request request = {0};
	struct error *error = count_request_parse(argv, &request);
	if (error || request.mode == COUNT_NOTHING)
		return command_finish(&ocount_command, error);
	return request.mode == COUNT_COMMAND
		       ? count_command(&request)
		       : command_finish(&ocount_command, count_until_stopped(&request));
}
