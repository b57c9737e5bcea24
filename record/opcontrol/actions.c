#include "record/opcontrol/actions.h"

#include <stdio.h>

#include "format/base/notes.h"
#include "format/base/text.h"
#include "record/opcontrol/channel.h"
#include "record/opcontrol/collector.h"
#include "record/opcontrol/daemon.h"
#include "record/opcontrol/lock.h"
#include "record/opcontrol/plan.h"
#include "record/opcontrol/sessions.h"
#include "record/session/recorder.h"

#define NOT_RUNNING "Daemon not running"

struct call {
	const struct opcontrol_options *options;
	const struct settings *settings;
	struct notes *notes;
	struct session_lock *lock;
};

static bool has_daemon(const struct call *call)
{
	return call->lock->state == LOCK_THEIRS;
}

/* It is no error if there is no daemon. */
static struct error *ask(const struct call *call, enum request request)
{
	return channel_ask(call->lock, false, request, "", call->notes);
}

static struct error *ask_new_daemon(const struct call *call, enum request request)
{
	TRY(ask(call, request));
	AUTO_FREE char *log_path = daemon_log_path(call->lock->directory);
	return has_daemon(call) ? NULL : error_create("the daemon has ended; see %s", log_path);
}

static struct error *start_daemon(const struct call *call)
{
	AUTO(recorder_request_deinit) struct recorder_request request;
	TRY(plan_request(call->settings, call->notes, &request));
	TRY(collector_rehearse(&request));
	if (call->lock->is_stale)
		notes_add(call->notes, "the last daemon was not shut down; its samples are kept");
	TRY(daemon_spawn(call->lock, &request, call->options->is_verbose));
	TRY(ask_new_daemon(call, REQUEST_NOTHING));
	if (!request.events.count) {
		AUTO_FREE char *event = plan_default_event();
		printf("Using default event: %s\n", event);
	}
	AUTO_FREE char *log_path = daemon_log_path(call->lock->directory);
	printf("Using log file %s\nDaemon started.\n", log_path);
	return NULL;
}

static struct error *start(const struct call *call, bool collects)
{
	TRY(sessions_make_directory(call->lock->directory));
	TRY(channel_ask(call->lock, true, REQUEST_NOTHING, "", call->notes));
	if (!has_daemon(call))
		TRY(start_daemon(call));
	else if (!collects || call->options->is_verbose)
		notes_add(call->notes, "the daemon is already running, and stays as it is");
	if (!collects)
		return NULL;
	TRY(ask_new_daemon(call, REQUEST_START));
	puts("Profiler running.");
	return NULL;
}

static struct error *dump(const struct call *call)
{
	TRY(ask(call, REQUEST_DUMP));
	return has_daemon(call) ? NULL
				: error_create(NOT_RUNNING " in %s; opcontrol --start starts one",
					       call->lock->directory);
}

static struct error *stop(const struct call *call, enum request request)
{
	TRY(ask(call, request));
	if (!has_daemon(call))
		fputs(NOT_RUNNING "\n", stderr);
	else
		printf("Stopping profiling.\n%s",
		       request == REQUEST_SHUTDOWN ? "Killing daemon.\n" : "");
	return NULL;
}

/* Saves the current session under that name, or drops it for NULL. */
static struct error *clear_current(const struct call *call, const char *name)
{
	TRY(channel_ask(call->lock, true, name ? REQUEST_SAVE : REQUEST_RESET, name ? name : "",
			call->notes));
	if (!has_daemon(call))
		return name ? sessions_save(call->lock->directory, name)
			    : sessions_reset(call->lock->directory);
	puts("Signalling daemon... done");
	return NULL;
}

static void print_setting(const char *label, const char *value)
{
	AUTO_FREE char *printable = text_printable(value ? value : "none");
	printf("%s: %s\n", label, printable);
}

static void print_settings(const struct settings *settings)
{
	static const char *const labels[SETTING_COUNT] = {
		[SETTING_SEPARATE_LIB] = "library",
		[SETTING_SEPARATE_KERNEL] = "kernel",
		[SETTING_SEPARATE_THREAD] = "thread",
		[SETTING_SEPARATE_CPU] = "cpu",
		[SETTING_BUF_SIZE] = "Buffer size",
		[SETTING_BUF_WATERSHED] = "CPU buffer watershed",
		[SETTING_CPU_BUF_SIZE] = "CPU buffer size",
		[SETTING_NOTE_SIZE] = "Note buffer size",
	};
	AUTO_FREE char *default_event = settings->events.count ? NULL : plan_default_event();
	if (default_event)
		print_setting("Event 0", default_event);
	for (size_t i = 0; i < settings->events.count; i++) {
		AUTO_FREE char *label = mem_printf("Event %zu", i);
		print_setting(label, settings->events.items[i]);
	}
	printf("Separate options:");
	int width = 0;
	for (enum setting each = SETTING_SEPARATE_LIB; each <= SETTING_SEPARATE_CPU; each++)
		if (settings_number(settings, each))
			width += printf(" %s", labels[each]);
	puts(width ? "" : " none");
	print_setting("vmlinux file", settings_vmlinux(settings));
	print_setting("Image filter", settings_text(settings, SETTING_IMAGE_FILTER));
	const char *depth = settings_text(settings, SETTING_CALLGRAPH);
	print_setting("Call-graph depth", depth ? depth : "unlimited");
	for (enum setting each = SETTING_BUF_SIZE; each <= SETTING_NOTE_SIZE; each++)
		if (settings_number(settings, each))
			print_setting(labels[each], settings_text(settings, each));
	print_setting("Session directory", settings_session_directory(settings));
}

static struct error *status(const struct call *call)
{
	TRY(ask(call, REQUEST_STATUS));
	if (!has_daemon(call))
		puts(NOT_RUNNING);
	print_settings(call->settings);
	return NULL;
}

struct error *action_perform(struct opcontrol_options *options, const struct settings *settings)
{
	AUTO(session_lock_deinit) struct session_lock lock;
	session_lock_init(&lock, settings_session_directory(settings));
	const struct call call = {options, settings, &options->notes, &lock};
	switch (options->action) {
	case ACTION_START_DAEMON:
	case ACTION_START:
		return start(&call, options->action == ACTION_START);
	case ACTION_DUMP:
		return dump(&call);
	case ACTION_STOP:
		return stop(&call, REQUEST_STOP);
	case ACTION_SHUTDOWN:
	case ACTION_DEINIT:
		return stop(&call, REQUEST_SHUTDOWN);
	case ACTION_RESET:
	case ACTION_SAVE:
		return clear_current(&call, options->saved_name);
	case ACTION_STATUS:
		return status(&call);
	case ACTION_INIT:
		notes_add(call.notes, "--init has no effect: opkit needs no kernel driver");
		return NULL;
	default:
		return NULL;
	}
}

bool action_finds_daemon(const char *directory)
{
	AUTO(session_lock_deinit) struct session_lock lock;
	session_lock_init(&lock, directory);
	error_destroy(session_lock_try(&lock, false));
	return lock.state == LOCK_THEIRS;
}
