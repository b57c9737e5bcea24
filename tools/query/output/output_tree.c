#include "tools/query/output/output_tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>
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

static char *shown_path(const char *directory, const char *path)
{
	return mem_printf("%s%s%s", directory, *path == '/' ? "" : "/", path);
}

struct error *tree_file_create(struct tree_file *file, const struct output_tree *tree,
			       const char *path)
{
	*file = (struct tree_file){.tree = tree, .parent = open_parent(tree->directory, path)};
	int open_errno = errno;
	AUTO_FREE char *shown = shown_path(tree->directory, path);
	errno = open_errno;
	if (file->parent < 0 && errno == ENOTDIR)
		return error_create("cannot write %s under %s: a file or a link is in the way, and "
				    "links there are not followed",
				    path, tree->directory);
	if (file->parent < 0)
		return error_from_errno("cannot write %s", shown);
	/* By its descriptor, so that a link which appears meanwhile leads nowhere. */
	AUTO_FREE char *place =
		mem_printf("/proc/self/fd/%d/%s", file->parent, path_base_name(path));
	return output_file_create(&file->output, place, shown, tree->role);
}

static bool have_same_bytes(int fd, const char *other_path, off_t size)
{
	AUTO_CLOSE int other = open(other_path, O_RDONLY | O_CLOEXEC);
	bool are_same = other >= 0 && lseek(other, 0, SEEK_END) == size;
	char ours[1 << 14], theirs[sizeof(ours)];
	for (off_t done = 0; are_same && done < size; done += (off_t)sizeof(ours)) {
		size_t part = (size_t)MIN(size - done, (off_t)sizeof(ours));
		are_same = file_read_at(fd, (uint64_t)done, ours, part) &&
			   file_read_at(other, (uint64_t)done, theirs, part) &&
			   memcmp(ours, theirs, part) == 0;
	}
	return are_same;
}

/* A file that has the new bytes already is left as it is, since it may be the original. */
static struct error *check_place(const struct tree_file *file, bool *is_done_ret)
{
	const struct output_file *output = &file->output;
	struct stat status;
	*is_done_ret = false;
	if (lstat(output->path, &status) != 0)
		return NULL;
	AUTO_CLOSE int fd =
		S_ISREG(status.st_mode)
			? open(output->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
			: -1;
	if (fd >= 0 && (output_is_ours(fd, file->tree->role) ||
			(file->tree->recognises && file->tree->recognises(output->path))))
		return NULL;
	*is_done_ret = fd >= 0 && have_same_bytes(fd, output->temporary_path, status.st_size);
	return *is_done_ret ? NULL
			    : error_create("%s is not this tool's earlier output, and will not be "
					   "overwritten; choose another directory",
					   output->shown);
}

struct error *tree_file_finish(struct tree_file *file, struct error *earlier)
{
	TRY(earlier);
	if (fflush(file->output.stream) != 0 || ferror(file->output.stream))
		return error_from_errno("cannot write %s", file->output.shown);
	bool is_done;
	TRY(check_place(file, &is_done));
	return is_done ? NULL : output_file_publish(&file->output);
}

void tree_file_deinit(struct tree_file *file)
{
	output_file_deinit(&file->output);
	if (file->tree)
		fd_close_at(&file->parent);
}

struct error *output_tree_link(const struct output_tree *tree, const char *path,
			       const char *existing)
{
	AUTO(tree_file_deinit) struct tree_file file = {0};
	TRY(tree_file_create(&file, tree, path));
	const char *temporary = file.output.temporary_path;
	bool is_done = false;
	/* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): an error is never NULL */
	if (unlink(temporary) != 0 || link(existing, temporary) != 0)
		return error_from_errno("cannot write %s", file.output.shown);
	TRY(check_place(&file, &is_done));
	return is_done || rename(temporary, file.output.path) == 0
		       ? NULL
		       : error_from_errno("cannot write %s", file.output.shown);
}
