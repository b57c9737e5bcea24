#include "tools/query/output_tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

static bool is_same_file(const struct stat *status, const char *path)
{
	struct stat other;
	return stat(path, &other) == 0 && other.st_dev == status->st_dev &&
	       other.st_ino == status->st_ino;
}

struct error *output_tree_prepare(const char *directory)
{
	AUTO_FREE char *path = mem_printf("%s/", directory);
	for (char *slash = path; *directory && (slash = strchr(slash + 1, '/'));) {
		*slash = 0;
		if (mkdir(path, 0777) != 0 && errno != EEXIST)
			return error_from_errno("cannot create %s", path);
		*slash = '/';
	}
	struct stat status;
	if (stat(path, &status) != 0)
		return error_from_errno("cannot write to %s", directory);
	if (is_same_file(&status, "/"))
		return error_create("--output-dir=%s would put each listing in place of its source",
				    directory);
	return NULL;
}

static int enter(int parent, const char *name)
{
	mkdirat(parent, name, 0777);
	int fd = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	int open_errno = errno;
	close(parent);
	errno = open_errno;
	return fd;
}

struct error *output_tree_create(const char *directory, const char *path, FILE **ret)
{
	AUTO_FREE char *copy = mem_strdup(path);
	AUTO_CLOSE int parent = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	char *rest = copy;
	const char *name = strsep(&rest, "/");
	for (; rest && parent >= 0; name = strsep(&rest, "/"))
		if (*name)
			parent = enter(parent, strcmp(name, "..") == 0 ? "__" : name);
	/* A new file, since the old one may be a link of either kind to one outside. */
	int fd = -1;
	if (parent >= 0 && (unlinkat(parent, name, 0) == 0 || errno == ENOENT))
		fd = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (fd < 0 && errno == ENOTDIR)
		return error_create("cannot write %s under %s: a file or a link is in the way, and "
				    "links there are not followed",
				    path, directory);
	if (fd < 0)
		return error_from_errno("cannot write %s%s%s", directory, *path == '/' ? "" : "/",
					path);
	*ret = mem_check(fdopen(fd, "w"));
	return NULL;
}
