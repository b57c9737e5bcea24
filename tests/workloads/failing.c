/*
 * A preloaded library that counts one kind of call on files, FAIL_CALL (write, fwrite, rename or
 * sync), and fails the one that FAIL_AT numbers; with FAIL_LATER, all that follow too, of any kind.
 * A write fails halfway. It names each failure on stderr.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) (__extension__(__typeof__(&(name))) dlsym(RTLD_NEXT, #name))

static const char *counted_call;
static long left;
static bool fails_later;
static int torn_fd = -1, duplicate_fd = -1;

__attribute__((constructor)) static void begin(void)
{
	const char *number = getenv("FAIL_AT");
	left = number ? strtol(number, NULL, 10) : 0;
	counted_call = getenv("FAIL_CALL");
	fails_later = getenv("FAIL_LATER");
	unsetenv("LD_PRELOAD");
}

static bool is_due(const char *call)
{
	if (!counted_call)
		return false;
	bool fails = left > 0 ? strcmp(call, counted_call) == 0 && --left == 0 : fails_later;
	if (!fails)
		return false;
	dprintf(STDERR_FILENO, "injected: %s\n", call);
	errno = ENOSPC;
	return true;
}

static bool is_output(int fd)
{
	struct stat status;
	return fd > STDERR_FILENO && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
	       status.st_nlink && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
ssize_t write(int fd, const void *bytes, size_t size)
{
	if (fd == torn_fd) {
		torn_fd = -1;
		errno = ENOSPC;
		return -1;
	}
	if (is_output(fd) && is_due("write")) {
		torn_fd = fd;
		size /= 2;
	}
	return REAL(write)(fd, bytes, size);
}

/* The C library's own calls of write() cannot be replaced, but their descriptor can. */
size_t fwrite(const void *bytes, size_t size, size_t count, FILE *file)
{
	if (is_output(fileno(file)) && is_due("fwrite")) {
		int full = open("/dev/full", O_WRONLY);
		dup2(full, fileno(file));
		close(full);
	}
	return REAL(fwrite)(bytes, size, count, file);
}

int rename(const char *from, const char *to)
{
	return access(from, F_OK) == 0 && is_due("rename") ? -1 : REAL(rename)(from, to);
}

int renameat(int from_directory, const char *from, int to_directory, const char *to)
{
	return is_due("rename") ? -1 : REAL(renameat)(from_directory, from, to_directory, to);
}

int fsync(int fd)
{
	return is_due("sync") ? -1 : REAL(fsync)(fd);
}

/* The recorder hears of a network file system's errors by closing a duplicate. */
int dup(int fd)
{
	return duplicate_fd = REAL(dup)(fd);
}

int close(int fd)
{
	bool is_sync = fd == duplicate_fd && is_output(fd);
	if (is_sync)
		duplicate_fd = -1;
	int result = REAL(close)(fd);
	return is_sync && is_due("sync") ? -1 : result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
