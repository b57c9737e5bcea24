/* Reads a live process's memory without stopping it. What is read is untrusted, and may be torn. */
#ifndef OPKIT_HOTSPOT_REMOTE_H
#define OPKIT_HOTSPOT_REMOTE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct remote {
	int fd; /* /proc/PID/mem, which cannot come to mean another process or program */
	bool is_gone;
};

/* How many bytes could be read. */
size_t remote_read_some(struct remote *remote, uint64_t addr, void *bytes, size_t size);

static inline bool remote_read(struct remote *remote, uint64_t addr, void *bytes, size_t size)
{
	return remote_read_some(remote, addr, bytes, size) == size;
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
