#include "format/base/file.h"

#include <errno.h>
#include <fcntl.h>

struct error *file_open_regular(const char *path, struct stat *stat_ret, int *fd_ret)
{
	/* Look first, since opening a device can have effects; then again, in case of a swap. */
	if (stat(path, stat_ret) != 0)
		return error_from_errno("cannot open %s", path);
	if (S_ISREG(stat_ret->st_mode)) {
		int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
		if (fd < 0)
			return error_from_errno("cannot open %s", path);
		if (fstat(fd, stat_ret) == 0 && S_ISREG(stat_ret->st_mode)) {
			*fd_ret = fd;
			return NULL;
		}
		close(fd);
	}
	return error_create("%s is %s", path,
			    S_ISDIR(stat_ret->st_mode) ? "a directory" : "not a regular file");
}

bool file_read_at(int fd, uint64_t offset, void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done));
		if (got == 0)
			errno = ENODATA;
		if (got > 0)
			done += (size_t)got;
		else if (errno != EINTR)
			return false;
	}
	return true;
}

bool file_write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t wrote = write(fd, (const char *)bytes + done, size - done);
		if (wrote >= 0)
			done += (size_t)wrote;
		else if (errno != EINTR)
			return false;
	}
	return true;
}

static struct error *too_large(const char *name, size_t max_size)
{
	return error_create("%s is larger than the limit of %zu bytes", name, max_size);
}

struct error *file_read_to_end(int fd, const char *name, size_t max_size, struct buffer *ret)
{
	for (ret->count = 0; ret->count <= max_size;) {
		array_reserve(ret, 4096);
		ssize_t got = read(fd, ret->items + ret->count, ret->capacity - ret->count);
		if (got < 0)
			return error_from_errno("cannot read %s", name);
		if (got == 0) {
			ret->items[ret->count] = 0;
			return NULL;
		}
		ret->count += (size_t)got;
	}
	return too_large(name, max_size);
}

struct error *file_read_whole(const char *path, size_t max_size, struct buffer *ret)
{
	struct stat status;
	AUTO_CLOSE int fd = -1;
	TRY(file_open_regular(path, &status, &fd));
	return (uint64_t)status.st_size > max_size ? too_large(path, max_size)
						   : file_read_to_end(fd, path, max_size, ret);
}

bool file_try_read(const char *path, size_t max_size, struct buffer *ret)
{
	struct error *error = file_read_whole(path, max_size, ret);
	if (!error)
		return true;
	error_destroy(error);
	ret->count = 0;
	return false;
}

bool file_is_directory(const char *path)
{
	struct stat status;
	return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool file_is_at(const struct stat *status, const char *path)
{
	struct stat other;
	return stat(path, &other) == 0 && other.st_dev == status->st_dev &&
	       other.st_ino == status->st_ino;
}
