#include "tests/fuzz/fuzz.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "format/base/file.h"

enum {
	MAX_CPU_SECONDS = 5
};

static int scratch_fd = -1;
static uint64_t results;
static bool has_result;
static volatile uint8_t sink;

/* elfutils leaks a little of a damaged file. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
	return "leak:libelf.so\nleak:libdw.so\n";
}

static void end_hang(int number)
{
	(void)number;
	static const char message[] = "fuzz: an input takes too long\n";
	(void)!write(STDERR_FILENO, message, sizeof(message) - 1);
	abort();
}

void fuzz_begin(void)
{
	has_result = false;
	signal(SIGPROF, end_hang);
	setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = MAX_CPU_SECONDS}, NULL);
}

void fuzz_fail(const char *condition, const char *file, int line)
{
	fprintf(stderr, "fuzz: %s:%d: %s does not hold\n", file, line, condition);
	abort();
}

int fuzz_file(const void *bytes, size_t size)
{
	if (scratch_fd < 0)
		scratch_fd = memfd_create("fuzz", MFD_CLOEXEC);
	FUZZ_CHECK(ftruncate(scratch_fd, (off_t)size) == 0);
	FUZZ_CHECK(!size || pwrite(scratch_fd, bytes, size, 0) == (ssize_t)size);
	return scratch_fd;
}

const char *fuzz_file_path(void)
{
	static char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", scratch_fd);
	return path;
}

/* The linker sends it through us: the files that an input names are not on this machine. */
struct error *__real_file_open_regular(const char *path, struct stat *stat_ret, int *fd_ret);
struct error *__wrap_file_open_regular(const char *path, struct stat *stat_ret, int *fd_ret);

struct error *__wrap_file_open_regular(const char *path, struct stat *stat_ret, int *fd_ret)
{
	return __real_file_open_regular(strcmp(path, fuzz_file_path()) == 0 ? path : "", stat_ret,
					fd_ret);
}

void fuzz_touch(const void *bytes, size_t size)
{
	/* The C library's functions are checked over their whole range. */
	if (bytes && size)
		sink = (uint8_t)memcmp(bytes, (const char *)bytes + size / 2, size - size / 2);
}

void fuzz_touch_text(const char *text)
{
	if (text)
		sink = (uint8_t)strlen(text);
}

void fuzz_count_result(void)
{
	results += !has_result;
	has_result = true;
}

uint64_t fuzz_results(void)
{
	return results;
}
