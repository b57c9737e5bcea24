/* Files that a recorder can find while the process lives. See format/jit/protocol.h. */
#ifndef OPKIT_AGENT_SIDE_FILE_H
#define OPKIT_AGENT_SIDE_FILE_H

#include <stddef.h>

/*
 * Takes over a new descriptor, or -1, and moves it above the standard ones: a host that has closed
 * one of those may still print to it.
 */
int side_file_avoid_streams(int fd);
/* -1, with errno set, on failure. */
int side_file_create_in_memory(void);
/* RLIMIT_FSIZE, beyond which a write would raise SIGXFSZ in someone else's process. */
size_t side_file_size_limit(void);

/*
 * Tells recorders of the file, once its header is written. `tmp_name` is NULL unless it has a name
 * in /tmp. The result is NULL, with errno set, on failure.
 */
void *side_file_announce(const char *kind, int fd, const char *tmp_name);
void side_file_withdraw(void *announcement);

/*
 * Makes a zeroed file in memory, and maps it shared. Pages cost nothing until they are touched.
 * NULL, with errno set, on failure.
 */
void *side_file_map(size_t size, int *fd_ret);

#endif
