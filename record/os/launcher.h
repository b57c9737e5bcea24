/* Runs a command exactly as it would have run without us, once we are ready to watch it. */
#ifndef OPKIT_OS_LAUNCHER_H
#define OPKIT_OS_LAUNCHER_H

#include <stdbool.h>
#include <sys/types.h>

#include "format/base/error.h"

struct launcher {
	char *const *argv;
	pid_t pid;
	int child_socket;
	int signal_fd; /* when it is readable, call launcher_handle_signal() */
	/* A process that only notes which signals went to the whole process group. */
	pid_t witness_pid;
	int witness_socket;
	bool has_ended; /* it stays a zombie until launcher_deinit(), so its CPU time can be read */
	int wait_status;
};

/*
 * Forks a child that waits. Call it before starting threads or changing limits. From here on this
 * process is not ended by the signals that it passes on. Deinitialise it whatever the result.
 */
struct error *launcher_init(struct launcher *launcher, char *const *argv);
/* A child that was never released ends without running the command. */
void launcher_deinit(struct launcher *launcher);

/* Returns once the command is running, or has failed to start. */
struct error *launcher_release(struct launcher *launcher);

/* Waits for one signal. It sets `has_ended`, or is passed on unless the command got it too. */
void launcher_handle_signal(struct launcher *launcher);

/* Our own files must not land on a standard descriptor that was closed. Exec closes these again. */
void occupy_standard_descriptors(void);

/* For running without a command: a descriptor that is readable once we are asked to stop. */
struct error *stop_signals_open(int *fd_ret);

/* As a shell reports it. */
int launcher_exit_status(const struct launcher *launcher);

#endif
