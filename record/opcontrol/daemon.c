#include "record/opcontrol/daemon.h"

#include <dirent.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>

#include "format/archive/session.h"
#include "format/base/buffer.h"
#include "format/base/notes.h"
#include "format/base/text.h"
#include "record/opcontrol/channel.h"
#include "record/opcontrol/collector.h"
#include "record/os/launcher.h"

enum {
	/* Of those that have yet to send their request. One more displaces the oldest. */
	MOST_CLIENTS = 32,
	/* Notes are remembered so that each is logged once, but not without end. */
	MOST_REMEMBERED_NOTES = 1024,
};

struct daemon {
	struct session_lock *lock;
	struct collector collector;
	int listener, signal_fd, epoll_fd;
	ARRAY(int) clients; /* the oldest first */
	bool is_verbose, is_ending;
};

char *daemon_log_path(const char *directory)
{
	return mem_printf("%s/" SESSION_SAMPLES "/oprofiled.log", directory);
}

static void log_line(const char *subject, const char *text)
{
	char when[32];
	time_t now = time(NULL);
	struct tm fields;
	strftime(when, sizeof(when), "%F %T", localtime_r(&now, &fields));
	AUTO_FREE char *printable = text_printable(text);
	fprintf(stderr, "%s %s%s\n", when, subject, printable);
}

/* Logs the error, which may be NULL, and the new notes, and adds them to the reply if there is one.
 */
static void report(struct daemon *daemon, struct error *error, struct buffer *reply)
{
	if (error) {
		log_line("error: ", error->message);
		if (reply)
			packet_add(reply, REPLY_ERROR, error->message);
		error_destroy(error);
	}
	struct notes *notes = &daemon->collector.notes;
	for (const char *line; (line = notes_take(notes));) {
		log_line("", line);
		if (reply)
			packet_add(reply, REPLY_NOTE, line);
	}
	if (!daemon->collector.recorder || notes->taken > MOST_REMEMBERED_NOTES)
		notes_deinit(notes);
}

static void describe(const struct collector *collector, struct buffer *reply)
{
	AUTO_FREE char *failure = text_printable(collector->failure ? collector->failure : "");
	AUTO_FREE char *text =
		mem_printf("Daemon running: pid %d\nCollection: %s%s%s", (int)getpid(),
			   collector->recorder ? "running" : "stopped",
			   *failure ? " by an error: " : "", failure);
	packet_add(reply, REPLY_OUTPUT, text);
}

static struct error *carry_out(struct daemon *daemon, const char *request, struct buffer *reply)
{
	struct collector *collector = &daemon->collector;
	const char *name = NULL;
	struct error *error = NULL;
	switch (*request) {
	case REQUEST_START:
		name = "start";
		error = collector_start(collector);
		break;
	case REQUEST_DUMP:
		name = "dump";
		error = collector_dump(collector);
		break;
	case REQUEST_STOP:
	case REQUEST_SHUTDOWN:
		daemon->is_ending = *request == REQUEST_SHUTDOWN;
		name = daemon->is_ending ? "shutdown" : "stop";
		error = collector_stop(collector);
		malloc_trim(0);
		break;
	case REQUEST_RESET:
		name = "reset";
		error = collector_clear_current(collector, NULL);
		break;
	case REQUEST_SAVE:
		name = "save";
		error = collector_clear_current(collector, request + 1);
		break;
	case REQUEST_STATUS:
		name = "status";
		describe(collector, reply);
		break;
	case REQUEST_NOTHING:
		break;
	default:
		return error_create("the daemon does not know that request");
	}
	if (name && daemon->is_verbose)
		log_line("request: ", name);
	return error;
}

static bool watch(const struct daemon *daemon, int fd)
{
	struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
	return epoll_ctl(daemon->epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

static void drop_client(struct daemon *daemon, int fd)
{
	size_t kept = 0;
	array_for_each(client, &daemon->clients)
		if (*client != fd)
			daemon->clients.items[kept++] = *client;
	daemon->clients.count = kept;
	close(fd);
}

static void accept_client(struct daemon *daemon)
{
	int fd = accept4(daemon->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (fd < 0)
		return;
	if (!channel_is_from_owner(fd)) {
		AUTO(buffer_deinit) struct buffer errnum = {0};
		packet_add(&errnum, REPLY_ERROR, "only its owner or root can control this daemon");
		packet_send(fd, &errnum);
		close(fd);
		return;
	}
	if (daemon->clients.count == MOST_CLIENTS)
		drop_client(daemon, daemon->clients.items[0]);
	array_push(&daemon->clients, fd);
	if (!watch(daemon, fd))
		drop_client(daemon, fd);
}

static void answer_client(struct daemon *daemon, int fd)
{
	AUTO(buffer_deinit) struct buffer request = {0}, reply = {0};
	if (packet_receive(fd, &request)) {
		report(daemon, carry_out(daemon, (const char *)request.items, &reply), &reply);
		packet_add(&reply, REPLY_END, "");
		packet_send(fd, &reply);
	}
	/* Whoever asked for the shutdown sees the connection close when we have gone. */
	if (!daemon->is_ending)
		drop_client(daemon, fd);
}

static struct error *serve(struct daemon *daemon)
{
	/* Scripts send it to have OProfile's daemon reopen its files. */
	signal(SIGHUP, SIG_IGN);
	TRY(stop_signals_open(&daemon->signal_fd));
	TRY(session_lock_sign(daemon->lock));
	daemon->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (daemon->epoll_fd < 0 || !watch(daemon, daemon->listener) ||
	    !watch(daemon, daemon->signal_fd))
		return error_from_errno("cannot wait for requests");
	log_line("", "daemon started");
	while (!daemon->is_ending) {
		report(daemon, collector_run_until(&daemon->collector, daemon->epoll_fd), NULL);
		struct epoll_event event;
		if (epoll_wait(daemon->epoll_fd, &event, 1, 0) != 1)
			continue;
		if (event.data.fd == daemon->signal_fd)
			return collector_stop(&daemon->collector);
		if (event.data.fd == daemon->listener)
			accept_client(daemon);
		else
			answer_client(daemon, event.data.fd);
	}
	return NULL;
}

/* A pipe that stayed open here would keep whoever reads it waiting for the daemon to end. */
static struct error *detach(const struct daemon *daemon, int log_fd)
{
	int null_fd = open("/dev/null", O_RDWR);
	if (null_fd < 0 || dup2(null_fd, STDIN_FILENO) < 0 || dup2(null_fd, STDOUT_FILENO) < 0 ||
	    dup2(log_fd, STDERR_FILENO) < 0 || setsid() < 0 || chdir("/") != 0)
		return error_from_errno("cannot detach the daemon");
	DIR *descriptors = opendir("/proc/self/fd");
	if (!descriptors)
		return error_from_errno("cannot list /proc/self/fd");
	for (const struct dirent *entry; (entry = readdir(descriptors));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);
		if (fd > STDERR_FILENO && fd != dirfd(descriptors) && fd != daemon->listener &&
		    fd != daemon->lock->fd && fd != daemon->lock->directory_fd)
			close(fd);
	}
	closedir(descriptors);
	return NULL;
}

/* Its descriptors are left for the exit to close. */
static int live(struct daemon *daemon, int log_fd)
{
	struct error *error = detach(daemon, log_fd);
	if (!error)
		error = serve(daemon);
	int status = error ? EXIT_FAILURE : EXIT_SUCCESS;
	report(daemon, error, NULL);
	log_line("", "daemon ended");
	collector_deinit(&daemon->collector);
	array_deinit(&daemon->clients);
	channel_remove(daemon->lock);
	session_lock_deinit(daemon->lock);
	return status;
}

struct error *daemon_spawn(struct session_lock *lock, const struct recorder_request *request,
			   bool is_verbose)
{
	AUTO_FREE char *log_path = daemon_log_path(lock->directory);
	AUTO_CLOSE int log_fd = open(
		log_path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY, 0600);
	if (log_fd < 0)
		return error_from_errno("cannot open %s", log_path);
	AUTO_CLOSE int listener = -1;
	TRY(channel_listen(lock, &listener));
	fflush(NULL);
	pid_t pid = fork();
	if (pid < 0)
		return error_from_errno("cannot start the daemon");
	if (pid == 0) {
		struct daemon daemon = {.lock = lock,
					.collector.request = request,
					.listener = listener,
					.is_verbose = is_verbose};
		exit(live(&daemon, log_fd));
	}
	session_lock_leave_to_child(lock);
	return NULL;
}
