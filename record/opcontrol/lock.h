/*
 * SESSION_DIR/lock. A daemon holds it for life, and a command for a moment when there is no daemon.
 * The kernel lets go of it when its holder dies; the pid in the file is only there for scripts.
 */
#ifndef OPKIT_OPCONTROL_LOCK_H
#define OPKIT_OPCONTROL_LOCK_H

#include <stdbool.h>

#include "format/base/error.h"

enum lock_state {
	LOCK_ABSENT, /* there is no file, so there is no daemon */
	LOCK_OURS,
	LOCK_THEIRS,
};

struct session_lock {
	const char *directory;
	int directory_fd, fd;
	enum lock_state state;
	bool is_stale; /* its last daemon did not end cleanly */
};

void session_lock_init(struct session_lock *lock, const char *directory);
/* Lets go, and removes the file unless it is stale. */
void session_lock_deinit(struct session_lock *lock);

/* Sets `state`, without waiting. */
struct error *session_lock_try(struct session_lock *lock, bool creates_file);
/* For the child of a fork, which shares the lock. */
struct error *session_lock_sign(struct session_lock *lock);
/* For the parent. */
void session_lock_leave_to_child(struct session_lock *lock);

#endif
