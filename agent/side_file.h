/* Files that a recorder can find while the process lives. See format/jit/protocol.h. */
#ifndef OPKIT_AGENT_SIDE_FILE_H
#define OPKIT_AGENT_SIDE_FILE_H

#include <stddef.h>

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
