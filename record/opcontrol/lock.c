#include "record/opcontrol/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#define LOCK_NAME "lock"

void session_lock_init(struct session_lock *lock, const char *directory)
{
	*lock = (struct session_lock){.directory = directory, .directory_fd = -1, .fd = -1};
}

static bool is_still_named(const struct session_lock *lock)
{
	struct stat held, named;
	return fstat(lock->fd, &held) == 0 &&
	       fstatat(lock->directory_fd, LOCK_NAME, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
	       held.st_ino == named.st_ino && held.st_dev == named.st_dev;
}

void session_lock_deinit(struct session_lock *lock)
{
	if (lock->state == LOCK_OURS && !lock->is_stale && is_still_named(lock))
		unlinkat(lock->directory_fd, LOCK_NAME, 0);
	fd_close_at(&lock->fd);
	fd_close_at(&lock->directory_fd);
	session_lock_init(lock, lock->directory);
}

static struct error *cannot_open(const struct session_lock *lock)
{
	if (errno == EACCES)
		return error_from_errno("only its owner or root can control a daemon in %s",
					lock->directory);
	return error_from_errno("cannot use %s/" LOCK_NAME, lock->directory);
}

struct error *session_lock_try(struct session_lock *lock, bool creates_file)
{
	session_lock_deinit(lock);
	lock->directory_fd = open(lock->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	/* Whoever could read the file could lock it, and so keep the daemon from starting. */
	if (lock->directory_fd >= 0)
		lock->fd = openat(lock->directory_fd, LOCK_NAME,
				  O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC |
					  (creates_file ? O_CREAT : 0),
				  0600);
	if (lock->fd < 0)
		return errno == ENOENT ? NULL : cannot_open(lock);
	bool is_taken = flock(lock->fd, LOCK_EX | LOCK_NB) == 0;
	struct stat status;
	if ((!is_taken && errno != EWOULDBLOCK) || fstat(lock->fd, &status) != 0)
		return error_from_errno("cannot lock %s/" LOCK_NAME, lock->directory);
	if (!S_ISREG(status.st_mode) || status.st_nlink > 1)
		return error_create("%s/" LOCK_NAME " is a link, a pipe or a device; remove it",
				    lock->directory);
	/* The last holder may have removed the file since we opened it. */
	lock->state = is_taken && is_still_named(lock) ? LOCK_OURS : LOCK_THEIRS;
	lock->is_stale = lock->state == LOCK_OURS && status.st_size;
	return NULL;
}

struct error *session_lock_sign(struct session_lock *lock)
{
	lock->is_stale = false;
	if (ftruncate(lock->fd, 0) != 0 || dprintf(lock->fd, "%d\n", (int)getpid()) < 0)
		return error_from_errno("cannot write %s/" LOCK_NAME, lock->directory);
	return NULL;
}

void session_lock_leave_to_child(struct session_lock *lock)
{
	lock->state = LOCK_THEIRS;
	session_lock_deinit(lock);
}
