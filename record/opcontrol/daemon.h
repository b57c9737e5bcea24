/* The process that stays behind and takes requests. */
#ifndef OPKIT_OPCONTROL_DAEMON_H
#define OPKIT_OPCONTROL_DAEMON_H

#include "record/opcontrol/lock.h"
#include "record/session/recorder.h"

/* The caller frees it. */
char *daemon_log_path(const char *directory);

/* Forks the daemon, and leaves the lock to it. Requests can be sent as soon as this returns. */
struct error *daemon_spawn(struct session_lock *lock, const struct recorder_request *request,
			   bool is_verbose);

#endif
