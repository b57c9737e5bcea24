#include "record/hotspot/remote.h"

#include <unistd.h>

size_t remote_read_some(struct remote *remote, uint64_t addr, void *bytes, size_t size)
{
	if (remote->is_gone || !size || !addr || addr > (uint64_t)INT64_MAX - size)
		return 0;
	ssize_t got = pread(remote->fd, bytes, size, (off_t)addr);
	remote->is_gone = got == 0;
	return got > 0 ? (size_t)got : 0;
}
