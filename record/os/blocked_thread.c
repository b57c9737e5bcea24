#include "record/os/blocked_thread.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

void thread_files_close(struct thread_files *files)
{
	for (size_t i = 0; i < THREAD_FILE_COUNT; i++) {
		if (files->fds[i])
			close(files->fds[i]);
		files->fds[i] = 0;
	}
}

/* False, with errno set, on failure. */
static bool read_text(struct thread_files *files, enum thread_file file, char *text, size_t size)
{
	static const char *const names[] = {"syscall", "stack", "schedstat"};
	if (!files->fds[file]) {
		char path[64];
		snprintf(path, sizeof(path), "/proc/%u/task/%u/%s", files->pid, files->tid,
			 names[file]);
		int fd = open(path, O_RDONLY | O_CLOEXEC);
		if (fd < 0)
			return false;
		files->fds[file] = fd;
	}
	ssize_t length = pread(files->fds[file], text, size - 1, 0);
	text[length > 0 ? length : 0] = 0;
	return length >= 0;
}

/* The text is "running", or a call's number and arguments, or -1, and then sp and pc. */
enum thread_finding thread_read_position(struct thread_files *files, uint64_t *sp_ret,
					 uint64_t *pc_ret)
{
	char text[256];
	if (!read_text(files, THREAD_SYSCALL, text, sizeof(text)))
		return errno == ENOENT || errno == ESRCH ? THREAD_IS_GONE : THREAD_IS_UNREADABLE;
	char *last = strrchr(text, ' ');
	if (!last)
		return THREAD_IS_AWAKE;
	*last = 0;
	const char *before = strrchr(text, ' ');
	*sp_ret = before ? strtoull(before, NULL, 16) : 0;
	*pc_ret = strtoull(last + 1, NULL, 16);
	/* A zombie has given up its registers. */
	return text[0] == '-' && !*sp_ret && !*pc_ret ? THREAD_IS_GONE : THREAD_IS_BLOCKED;
}

bool thread_read_kernel_trace(struct thread_files *files, char *text, size_t size)
{
	return read_text(files, THREAD_STACK, text, size) && text[0];
}

bool thread_read_delay(struct thread_files *files, uint64_t *ret)
{
	char text[128];
	const char *second =
		read_text(files, THREAD_SCHEDSTAT, text, sizeof(text)) ? strchr(text, ' ') : NULL;
	*ret = second ? strtoull(second, NULL, 10) : 0;
	return second;
}

size_t thread_read_memory(const struct thread_files *files, uint64_t addr, void *bytes, size_t size)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): it is another process's address */
	const struct iovec ours = {bytes, size}, theirs = {(void *)(uintptr_t)addr, size};
	ssize_t got = process_vm_readv((pid_t)files->tid, &ours, 1, &theirs, 1, 0);
	return got > 0 ? (size_t)got : 0;
}
