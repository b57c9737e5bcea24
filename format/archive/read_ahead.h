/* Decodes segments on other threads, a few ahead of the reader that takes them in order. */
#ifndef OPKIT_ARCHIVE_READ_AHEAD_H
#define OPKIT_ARCHIVE_READ_AHEAD_H

#include "format/archive/decoded_segment.h"

struct read_ahead;

/* The jobs are borrowed, and in order of file and offset. With one CPU, the taker does each. */
struct read_ahead *read_ahead_create(const struct segment_job *jobs, size_t count);
void read_ahead_destroy(struct read_ahead *ahead);

/* Gives up all earlier ones. NULL if there is no such job, or it failed. The caller destroys it. */
struct decoded_segment *read_ahead_take(struct read_ahead *ahead, size_t file, uint64_t offset);

#endif
