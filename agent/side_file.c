#include "agent/side_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/jit/protocol.h"

int side_file_avoid_streams(int fd)
{
	if (fd < 0 || fd > STDERR_FILENO)
		return fd;
	int higher = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(fd);
	return higher;
}

int side_file_create_in_memory(void)
{
	return side_file_avoid_streams(memfd_create("opkit-data", MFD_CLOEXEC));
}

size_t side_file_size_limit(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur > PTRDIFF_MAX)
		return PTRDIFF_MAX;
	return (size_t)limit.rlim_cur;
}

void *side_file_announce(const char *kind, int fd, const char *tmp_name)
{
	struct stat status;
	if (fstat(fd, &status) != 0)
		return NULL;
	char name[80];
	snprintf(name, sizeof(name), SIDE_FILE_PREFIX "%s:%d:%ju%s%s", kind, fd,
		 (uintmax_t)status.st_ino, tmp_name ? ":" : "", tmp_name ? tmp_name : "");
	int sign = memfd_create(name, MFD_CLOEXEC);
	if (sign < 0)
		return NULL;
	void *announcement = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, sign, 0);
	close(sign);
	if (announcement == MAP_FAILED)
		return NULL;
	/* A forked child is not the file's writer. */
	madvise(announcement, 1, MADV_DONTFORK);
	return announcement;
}

void side_file_withdraw(void *announcement)
{
	if (announcement)
		munmap(announcement, 1);
}

void *side_file_map(size_t size, int *fd_ret)
{
	if (size > side_file_size_limit()) {
		errno = EFBIG;
		return NULL;
	}
	int fd = side_file_create_in_memory();
	if (fd < 0)
		return NULL;
	void *bytes = fchmod(fd, 0600) == 0 && ftruncate(fd, (off_t)size) == 0
			      ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
			      : MAP_FAILED;
	if (bytes == MAP_FAILED) {
		close(fd);
		return NULL;
	}
	*fd_ret = fd;
	return bytes;
}
