/* Reads a live process's memory without stopping it. What is read is untrusted, and may be torn. */
#ifndef OPKIT_OS_REMOTE_H
#define OPKIT_OS_REMOTE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
	REMOTE_PAGE_SIZE = 4096,
	REMOTE_BURST_PAGES = 6,
	REMOTE_MAX_GATHERED = 32,
};

/* A page costs as little to read as a word, and what belongs together often shares one. */
struct remote_burst {
	size_t pages_read;
	struct remote_page {
		uint64_t addr;
		size_t size;
		uint8_t bytes[REMOTE_PAGE_SIZE];
	} pages[REMOTE_BURST_PAGES];
};

struct remote {
	int fd; /* /proc/PID/mem, which cannot come to mean another process or program */
	uint32_t pid;
	bool is_gone, refuses_gathering;
	struct remote_burst *burst;
};

/* Until the end, short reads may give what was there at any time since the beginning. */
static inline void remote_begin_burst(struct remote *remote, struct remote_burst *room)
{
	room->pages_read = 0;
	remote->burst = room;
}

static inline void remote_end_burst(struct remote *remote)
{
	remote->burst = NULL;
}

struct remote_piece {
	uint64_t addr;
	size_t size;
};

/*
 * Reads pieces in order in a single call, which is three times cheaper and closer in time. It goes
 * by the pid, so use it only to confirm what has been read before. False unless all could be read.
 */
bool remote_gather(struct remote *remote, const struct remote_piece *pieces, size_t count,
		   void *bytes);

/* How many bytes could be read. */
size_t remote_read_some(struct remote *remote, uint64_t addr, void *bytes, size_t size);

static inline bool remote_read(struct remote *remote, uint64_t addr, void *bytes, size_t size)
{
	return remote_read_some(remote, addr, bytes, size) == size;
}

/* Gathers them where it can, and else reads them one by one. What is unreadable is zeros. */
static inline void remote_read_pieces(struct remote *remote, const struct remote_piece *pieces,
				      size_t count, uint8_t *bytes)
{
	if (!remote->refuses_gathering && remote_gather(remote, pieces, count, bytes))
		return;
	for (size_t i = 0; i < count; bytes += pieces[i++].size) {
		size_t got = remote_read_some(remote, pieces[i].addr, bytes, pieces[i].size);
		memset(bytes + got, 0, pieces[i].size - got);
	}
}

/* 0 if it cannot be read. */
static inline uint64_t remote_number(struct remote *remote, uint64_t addr, size_t size)
{
	uint64_t number = 0;
	return remote_read(remote, addr, &number, size) ? number : 0;
}

/* A longer string is cut to fit. */
static inline bool remote_string(struct remote *remote, uint64_t addr, char *text, size_t size)
{
	size_t got = remote_read_some(remote, addr, text, size - 1);
	text[got] = 0;
	return got;
}

#endif
