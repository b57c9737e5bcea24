/* File access that cannot be led to block on a FIFO or a device. */
#ifndef OPKIT_BASE_FILE_H
#define OPKIT_BASE_FILE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "format/base/buffer.h"
#include "format/base/error.h"

/* Opens a regular file for reading. The caller closes *fd_ret. */
struct error *file_open_regular(const char *path, struct stat *stat_ret, int *fd_ret);

/* False, with errno set, unless all of the bytes were transferred. */
bool file_read_at(int fd, uint64_t offset, void *bytes, size_t size);
bool file_write_all(int fd, const void *bytes, size_t size);

/* Both replace the buffer's contents, and put an uncounted NUL after them. `name` is for messages.
 */
struct error *file_read_to_end(int fd, const char *name, size_t max_size, struct buffer *ret);
/* Only a regular file, which those in /proc are. */
struct error *file_read_whole(const char *path, size_t max_size, struct buffer *ret);
/* For when it does not matter why a file cannot be read. The buffer is then empty. */
bool file_try_read(const char *path, size_t max_size, struct buffer *ret);

bool file_is_directory(const char *path);
/* Whether the path leads to the file that has this status. */
bool file_is_at(const struct stat *status, const char *path);

#endif
