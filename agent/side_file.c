#include "agent/side_file.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/jit/protocol.h"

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
	/* Passing this limit would raise SIGXFSZ in someone else's process. */
	struct rlimit limit;
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size) {
		errno = EFBIG;
		return NULL;
	}
	int fd = memfd_create("opkit-data", MFD_CLOEXEC);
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
