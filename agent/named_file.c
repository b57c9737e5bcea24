#include "agent/named_file.h"

#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "/tmp/opkit-code-"

bool named_file_is_needed(void)
{
	return prctl(PR_GET_DUMPABLE) != 1;
}

static void delete_if_abandoned(const char *path)
{
	struct stat status;
	if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid())
		return;
	int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return;
	/* An empty one may not have been locked yet. */
	if (status.st_size && flock(fd, LOCK_EX | LOCK_NB) == 0)
		unlink(path);
	close(fd);
}

int named_file_create(char path[NAMED_FILE_PATH_SIZE])
{
	glob_t found = {0};
	if (glob(PREFIX "??????", GLOB_NOSORT, NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc; i++)
			delete_if_abandoned(found.gl_pathv[i]);
	globfree(&found);
	memcpy(path, PREFIX "XXXXXX", sizeof(PREFIX "XXXXXX"));
	int fd = mkostemp(path, O_CLOEXEC);
	if (fd >= 0)
		flock(fd, LOCK_EX | LOCK_NB);
	else
		path[0] = 0;
	return fd;
}
