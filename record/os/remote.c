#include "record/os/remote.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

static size_t read_now(struct remote *remote, uint64_t addr, void *bytes, size_t size)
{
	ssize_t got = pread(remote->fd, bytes, size, (off_t)addr);
	remote->is_gone = got == 0;
	return got > 0 ? (size_t)got : 0;
}

static const struct remote_page *page_at(struct remote *remote, uint64_t addr)
{
	struct remote_burst *burst = remote->burst;
	for (size_t i = 0; i < MIN(burst->pages_read, REMOTE_BURST_PAGES); i++)
		if (burst->pages[i].addr == addr)
			return &burst->pages[i];
	struct remote_page *page = &burst->pages[burst->pages_read++ % REMOTE_BURST_PAGES];
	page->addr = addr;
	page->size = read_now(remote, addr, page->bytes, sizeof(page->bytes));
	return page;
}

size_t remote_read_some(struct remote *remote, uint64_t addr, void *bytes, size_t size)
{
	if (remote->is_gone || !size || !addr || addr > (uint64_t)INT64_MAX - size)
		return 0;
	size_t at = addr % REMOTE_PAGE_SIZE;
	if (!remote->burst || size > REMOTE_PAGE_SIZE - at)
		return read_now(remote, addr, bytes, size);
	const struct remote_page *page = page_at(remote, addr - at);
	size = MIN(size, page->size - MIN(at, page->size));
	memcpy(bytes, page->bytes + at, size);
	return size;
}

bool remote_gather(struct remote *remote, const struct remote_piece *pieces, size_t count,
		   void *bytes)
{
	struct iovec ours = {bytes, 0}, theirs[REMOTE_MAX_GATHERED];
	for (size_t i = 0; i < count; i++) {
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): it is another process's address */
		theirs[i] = (struct iovec){(void *)(uintptr_t)pieces[i].addr, pieces[i].size};
		ours.iov_len += pieces[i].size;
	}
	ssize_t got = process_vm_readv((pid_t)remote->pid, &ours, 1, theirs, count, 0);
	/* The descriptor keeps its rights, but these are checked each time, and by seccomp too. */
	remote->refuses_gathering = got < 0 && errno != EFAULT;
	return got == (ssize_t)ours.iov_len;
}
