#include "agent/code_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/side_file.h"
#include "format/jit/protocol.h"

static int open_new(enum code_file_place place, char *path)
{
	if (place == CODE_FILE_IN_MEMORY)
		return side_file_create_in_memory();
	return side_file_avoid_streams(
		named_file_is_needed()
			? named_file_create(path)
			: open("/tmp", O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600));
}

int code_file_init(struct code_file *file, enum code_file_place place)
{
	*file = (struct code_file){0};
	int fd = open_new(place, file->path);
	if (fd < 0)
		return errno;
	struct stat status;
	void *view = MAP_FAILED;
	if (fchmod(fd, 0600) == 0 && fstat(fd, &status) == 0)
		view = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);
	if (view == MAP_FAILED) {
		int failure = errno;
		close(fd);
		return failure;
	}
	file->fd = fd;
	file->device = status.st_dev;
	file->inode = status.st_ino;
	file->view = view;
	file->view_size = 1;
	return 0;
}

static bool holds_descriptor(const struct code_file *file)
{
	struct stat status;
	return file->view && fstat(file->fd, &status) == 0 && status.st_dev == file->device &&
	       status.st_ino == file->inode;
}

void code_file_delete_name(const struct code_file *file)
{
	if (file->path[0] && !file->is_inherited)
		unlink(file->path);
}

void code_file_deinit(struct code_file *file)
{
	code_file_delete_name(file);
	/* A child does not inherit the announcement, and may have used its address since. */
	if (!file->is_inherited)
		side_file_withdraw(file->announcement);
	if (holds_descriptor(file))
		close(file->fd);
	if (file->view)
		munmap(file->view, file->view_size);
	*file = (struct code_file){0};
}

int code_file_announce(struct code_file *file)
{
	const char *slash = strrchr(file->path, '/');
	file->announcement = side_file_announce(SIDE_FILE_CODE, file->fd, slash ? slash + 1 : NULL);
	return file->announcement ? 0 : errno;
}

bool code_file_is_writable(const struct code_file *file)
{
	return !file->is_torn && !file->is_inherited && holds_descriptor(file);
}

int code_file_append(struct code_file *file, const void *bytes, size_t size)
{
	if (file->size + size > side_file_size_limit())
		return EFBIG;
	ssize_t written = TEMP_FAILURE_RETRY(pwrite(file->fd, bytes, size, (off_t)file->size));
	if (written != (ssize_t)size) {
		/* Writing over the torn part would mislead a recorder that has already read it. */
		file->is_torn = true;
		return written < 0 ? errno : ENOSPC;
	}
	file->size += size;
	return 0;
}

int code_file_extend_view(struct code_file *file)
{
	if (file->size <= file->view_size)
		return 0;
	void *view = mremap(file->view, file->view_size, file->size, MREMAP_MAYMOVE);
	if (view == MAP_FAILED)
		return errno;
	file->view = view;
	file->view_size = file->size;
	return 0;
}
