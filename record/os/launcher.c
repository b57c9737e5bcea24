#include "record/os/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

static const int passed_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM};

/* Service managers signal the processes of a unit one by one. */
enum {
	WITNESS_PATIENCE_NS = 20 * 1000 * 1000
};

static bool send_number(int socket, int number)
{
	return send(socket, &number, sizeof(number), MSG_NOSIGNAL) == sizeof(number);
}

static bool receive_number(int socket, int *ret)
{
	return TEMP_FAILURE_RETRY(recv(socket, ret, sizeof(*ret), 0)) == sizeof(*ret);
}

/* In both processes, *socket_ret is its end of a connection to the other. */
static pid_t fork_connected(int *socket_ret)
{
	int sockets[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
		return -1;
	pid_t pid = fork();
	int fork_errno = errno;
	*socket_ret = sockets[pid == 0];
	close(sockets[pid != 0]);
	errno = fork_errno;
	return pid;
}

static _Noreturn void be_command(const struct launcher *launcher, const sigset_t *original_mask)
{
	int go;
	if (receive_number(launcher->child_socket, &go)) {
		sigprocmask(SIG_SETMASK, original_mask, NULL);
		execvp(launcher->argv[0], launcher->argv);
		send_number(launcher->child_socket, errno);
	}
	_exit(127);
}

/*
 * A signal does not say whether it was sent to us or to our process group, and the command must
 * get it exactly once. This process shares the group, and answers whether it got the signal too.
 */
static _Noreturn void be_witness(const struct launcher *launcher)
{
	close(launcher->child_socket);
	/* It must not be hit by a pkill that is meant for the recorder alone. */
	prctl(PR_SET_NAME, "opkit-signals");
	memset(program_invocation_name, 0, strlen(program_invocation_name));
	for (int number; receive_number(launcher->witness_socket, &number);) {
		sigset_t asked;
		sigemptyset(&asked);
		sigaddset(&asked, number);
		const struct timespec patience = {.tv_nsec = WITNESS_PATIENCE_NS};
		send_number(launcher->witness_socket,
			    sigtimedwait(&asked, NULL, &patience) == number);
	}
	_exit(0);
}

void occupy_standard_descriptors(void)
{
	int fd;
	do
		fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	fd_close_at(&fd);
}

struct error *launcher_init(struct launcher *launcher, char *const *argv)
{
	*launcher = (struct launcher){
		.argv = argv, .child_socket = -1, .signal_fd = -1, .witness_socket = -1};
	occupy_standard_descriptors();
	sigset_t handled, original_mask;
	sigemptyset(&handled);
	sigaddset(&handled, SIGCHLD);
	for (size_t i = 0; i < COUNT_OF(passed_signals); i++)
		sigaddset(&handled, passed_signals[i]);
	sigprocmask(SIG_BLOCK, &handled, &original_mask);

	launcher->pid = fork_connected(&launcher->child_socket);
	if (launcher->pid == 0)
		be_command(launcher, &original_mask);
	/* If SIGCHLD came to us ignored, the kernel would throw the exit status away. */
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	launcher->witness_pid = launcher->pid < 0 ? -1 : fork_connected(&launcher->witness_socket);
	if (launcher->witness_pid == 0)
		be_witness(launcher);
	if (launcher->witness_pid > 0)
		launcher->signal_fd = signalfd(-1, &handled, SFD_CLOEXEC);
	return launcher->signal_fd < 0 ? error_from_errno("cannot start a process for %s", argv[0])
				       : NULL;
}

void launcher_deinit(struct launcher *launcher)
{
	fd_close_at(&launcher->child_socket);
	fd_close_at(&launcher->witness_socket);
	fd_close_at(&launcher->signal_fd);
	if (launcher->witness_pid > 0)
		waitpid(launcher->witness_pid, NULL, 0);
	if (launcher->pid > 0)
		waitpid(launcher->pid, NULL, 0);
}

struct error *launcher_release(struct launcher *launcher)
{
	/* A successful exec closes the socket; a failed one sends its errno. */
	int exec_errno;
	if (!send_number(launcher->child_socket, 1) ||
	    !receive_number(launcher->child_socket, &exec_errno))
		return NULL;
	errno = exec_errno;
	if (errno == ENOENT && !strchr(launcher->argv[0], '/'))
		return error_create("%s: command not found", launcher->argv[0]);
	if (errno == ENOENT && access(launcher->argv[0], F_OK) == 0)
		return error_create(
			"cannot run %s: its interpreter is missing; in a script, check the #! "
			"line, also for a Windows line ending",
			launcher->argv[0]);
	errno = exec_errno;
	return error_from_errno("cannot run %s", launcher->argv[0]);
}

static bool command_got_it_too(const struct launcher *launcher, int number)
{
	int witnessed = false;
	return send_number(launcher->witness_socket, number) &&
	       receive_number(launcher->witness_socket, &witnessed) && witnessed &&
	       getpgid(launcher->pid) == getpgrp();
}

static void look_for_end(struct launcher *launcher)
{
	siginfo_t child = {0};
	waitid(P_PID, (id_t)launcher->pid, &child, WEXITED | WNOHANG | WNOWAIT);
	launcher->has_ended = child.si_pid == launcher->pid;
	launcher->wait_status = child.si_code == CLD_EXITED ? W_EXITCODE(child.si_status, 0)
							    : W_EXITCODE(0, child.si_status);
}

void launcher_handle_signal(struct launcher *launcher)
{
	struct signalfd_siginfo info;
	if (read(launcher->signal_fd, &info, sizeof(info)) != sizeof(info) || launcher->has_ended)
		return;
	int number = (int)info.ssi_signo;
	if (number == SIGCHLD)
		look_for_end(launcher);
	else if (!command_got_it_too(launcher, number))
		kill(launcher->pid, number);
}

int launcher_exit_status(const struct launcher *launcher)
{
	int status = launcher->wait_status;
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

struct error *stop_signals_open(int *fd_ret)
{
	occupy_standard_descriptors();
	sigset_t stopping;
	sigemptyset(&stopping);
	/* A shell starts a background job with SIGINT ignored, and scripts stop us with just that.
	 */
	sigaddset(&stopping, SIGINT);
	sigaddset(&stopping, SIGTERM);
	if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
		sigaddset(&stopping, SIGHUP);
	sigprocmask(SIG_BLOCK, &stopping, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	*fd_ret = signalfd(-1, &stopping, SFD_CLOEXEC);
	return *fd_ret < 0 ? error_from_errno("cannot watch for signals") : NULL;
}
