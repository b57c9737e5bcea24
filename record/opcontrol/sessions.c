#include "record/opcontrol/sessions.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "format/archive/session.h"

struct error *sessions_make_directory(const char *directory)
{
	AUTO_FREE char *path = mem_printf("%s/" SESSION_SAMPLES "/", directory);
	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = 0;
		if (mkdir(path, 0755) != 0 && errno != EEXIST)
			return error_from_errno(
				"cannot create %s (--session-dir=DIR records elsewhere)", path);
	}
	return NULL;
}

static struct error *check_unused(const char *archive)
{
	AUTO_CLOSE int fd = open(archive, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
		return error_create("operf is recording to %s; stop it first", archive);
	return NULL;
}

struct error *sessions_reset(const char *directory)
{
	AUTO_FREE char *current = session_archive_path(directory, SESSION_CURRENT);
	TRY(check_unused(current));
	if (unlink(current) != 0 && errno != ENOENT)
		return error_from_errno("cannot remove %s", current);
	return NULL;
}

struct error *sessions_check_save(const char *directory, const char *name)
{
	/* A comma would split the name in a report's session: list. */
	if (!*name || *name == '.' || strpbrk(name, "/,"))
		return error_create("--save=%s: give a name with no slash, comma or leading dot",
				    name);
	AUTO_FREE char *current = session_archive_path(directory, SESSION_CURRENT);
	AUTO_FREE char *saved = session_archive_path(directory, name);
	struct stat status;
	if (lstat(saved, &status) == 0)
		return error_create("session %s already exists, as %s", name, saved);
	if (errno != ENOENT)
		return error_from_errno("cannot create %s", saved);
	if (lstat(current, &status) != 0)
		return error_from_errno("there is nothing to save: %s", current);
	return NULL;
}

struct error *sessions_save(const char *directory, const char *name)
{
	TRY(sessions_check_save(directory, name));
	AUTO_FREE char *current = session_archive_path(directory, SESSION_CURRENT);
	AUTO_FREE char *saved = session_archive_path(directory, name);
	TRY(check_unused(current));
	if (rename(current, saved) != 0)
		return error_from_errno("cannot move %s to %s", current, saved);
	return NULL;
}
