#include "format/archive/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>

#include "format/base/array.h"
#include "format/base/file.h"

enum {
	WRITER_AWAITED_MS = 2000,
	MAX_GIGABYTES = 2,
};

struct spool {
	char *path;
	int fd;
};

static ARRAY(struct spool) spools;

bool spool_is_needed(const char *path)
{
	struct stat status;
	return strcmp(path, STANDARD_INPUT_PATH) == 0 ||
	       (stat(path, &status) == 0 && S_ISFIFO(status.st_mode));
}

int spool_find(const char *path)
{
	array_for_each(spool, &spools)
		if (strcmp(spool->path, path) == 0)
			return spool->fd;
	return -1;
}

/* It stops early at what is no archive, which may never end. The reader says what it is. */
static struct error *copy(int from, int to, const char *path)
{
	uint8_t block[1 << 16];
	struct pollfd input = {from, POLLIN, 0};
	/* A named pipe reads as ended until its writer has opened it. */
	bool has_writer = poll(&input, 1, WRITER_AWAITED_MS) > 0;
	for (uint64_t size = 0;;) {
		ssize_t got = read(from, block, sizeof(block));
		if (got < 0 && (errno == EAGAIN || errno == EINTR)) {
			has_writer = poll(&input, 1, -1) > 0;
			continue;
		}
		if (got < 0)
			return error_from_errno("cannot read %s", path);
		if (!got && !size && !has_writer)
			return error_create(
				"%s is not a regular file, but a pipe that nothing writes to",
				path);
		if (!file_write_all(to, block, (size_t)got))
			return error_from_errno("cannot keep a copy of %s", path);
		char magic[3];
		size += (uint64_t)got;
		if (!got || (size > sizeof(block) && file_read_at(to, 1, magic, sizeof(magic)) &&
			     memcmp(magic, "OPA", sizeof(magic)) != 0))
			return NULL;
		if (size > (uint64_t)MAX_GIGABYTES << 30)
			return error_create(
				"%s passes the limit of %d GiB for a pipe; save it to a file", path,
				MAX_GIGABYTES);
	}
}

struct error *spool_add(const char *path)
{
	if (spool_find(path) >= 0)
		return NULL;
	AUTO_CLOSE int from = strcmp(path, STANDARD_INPUT_PATH) == 0
				      ? dup(STDIN_FILENO)
				      : open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (from < 0)
		return error_from_errno("cannot open %s", path);
	if (isatty(from))
		return error_create("%s is a terminal: pipe an archive in, or name one", path);
	int to = memfd_create("archive", MFD_CLOEXEC);
	if (to < 0)
		return error_from_errno("cannot keep a copy of %s", path);
	struct error *error = copy(from, to, path);
	if (error)
		close(to);
	else
		array_push(&spools, (struct spool){mem_strdup(path), to});
	return error;
}
