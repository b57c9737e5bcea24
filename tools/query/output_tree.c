#include "tools/query/output_tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "format/base/file.h"
#include "format/base/text.h"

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
	if (file_is_at(&status, "/"))
		return error_create("writing under %s would put each file in place of its source",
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

/* The directory that is to hold the file, or -1. */
static int open_parent(const char *directory, const char *path)
{
	AUTO_FREE char *copy = mem_strdup(path);
	int parent = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	char *rest = copy;
	const char *name = strsep(&rest, "/");
	for (; rest && parent >= 0; name = strsep(&rest, "/"))
		if (*name)
			parent = enter(parent, strcmp(name, "..") == 0 ? "__" : name);
	return parent;
}

/* The old file may be a link of either kind to one outside. If it stays, creating fails. */
static int clear_place(const char *directory, const char *path)
{
	int parent = open_parent(directory, path);
	if (parent >= 0)
		unlinkat(parent, path_base_name(path), 0);
	return parent;
}

static struct error *failure(const char *directory, const char *path)
{
	if (errno == ENOTDIR)
		return error_create("cannot write %s under %s: a file or a link is in the way, and "
				    "links there are not followed",
				    path, directory);
	return error_from_errno("cannot write %s%s%s", directory, *path == '/' ? "" : "/", path);
}

struct error *output_tree_create(const char *directory, const char *path, FILE **ret)
{
	AUTO_CLOSE int parent = clear_place(directory, path);
	int fd = parent < 0 ? -1
			    : openat(parent, path_base_name(path),
				     O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (fd < 0)
		return failure(directory, path);
	*ret = mem_check(fdopen(fd, "w"));
	return NULL;
}

void output_tree_remove(const char *directory, const char *path)
{
	int parent = clear_place(directory, path);
	fd_close_at(&parent);
}

struct error *output_tree_rename(const char *directory, const char *path, const char *new_path)
{
	AUTO_CLOSE int parent = open_parent(directory, path);
	return parent >= 0 && renameat(parent, path_base_name(path), parent,
				       path_base_name(new_path)) == 0
		       ? NULL
		       : failure(directory, new_path);
}

struct error *output_tree_link(const char *directory, const char *path, const char *existing)
{
	AUTO_CLOSE int parent = clear_place(directory, path);
	return parent >= 0 && linkat(AT_FDCWD, existing, parent, path_base_name(path), 0) == 0
		       ? NULL
		       : failure(directory, path);
}
