/* Preloaded, it pretends that the machine has CPUS of them. Their events go to the first real one.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#ifndef CPUS
#define CPUS 256
#endif

enum {
	ARGUMENTS = 6
};

static long real_call(long number, const long *words)
{
	static union {
		void *found;
		long (*call)(long number, ...);
	} real;
	if (!real.found)
		real.found = dlsym(RTLD_NEXT, "syscall");
	return real.call(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
int open64(const char *path, int flags, ...)
{
	va_list rest;
	va_start(rest, flags);
	int mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, int) : 0;
	va_end(rest);
	if (strcmp(path, "/sys/devices/system/cpu/online") != 0 &&
	    strcmp(path, "/sys/devices/system/cpu/possible") != 0)
		return openat(AT_FDCWD, path, flags, mode);
	int fd = memfd_create("cpus", MFD_CLOEXEC);
	dprintf(fd, "0-%d\n", CPUS - 1);
	lseek(fd, 0, SEEK_SET);
	return fd;
}

/* An invented CPU's events cost what real ones do, but never fire. */
long syscall(long number, ...)
{
	long words[ARGUMENTS];
	va_list rest;
	va_start(rest, number);
	for (int i = 0; i < ARGUMENTS; i++)
		words[i] = va_arg(rest, long);
	va_end(rest);
	struct perf_event_attr attr;
	if (number == SYS_perf_event_open && (int)words[2] >= get_nprocs()) {
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): as the kernel takes it */
		attr = *(const struct perf_event_attr *)words[0];
		attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = attr.build_id = 0;
		if (attr.type == PERF_TYPE_SOFTWARE && attr.config != PERF_COUNT_SW_BPF_OUTPUT)
			attr.config = PERF_COUNT_SW_DUMMY;
		words[0] = (long)&attr;
		words[2] = 0;
	}
	return real_call(number, words);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* The command is to run as it would. */
__attribute__((constructor)) static void leave_children_alone(void)
{
	unsetenv("LD_PRELOAD");
}
