/* An archive is read more than once, so one that comes through a pipe is kept until the exit. */
#ifndef OPKIT_ARCHIVE_SPOOL_H
#define OPKIT_ARCHIVE_SPOOL_H

#include <stdbool.h>

#include "format/base/error.h"

/* What "-" stands for. */
#define STANDARD_INPUT_PATH "/dev/stdin"

bool spool_is_needed(const char *path);
/* Reads it to its end, unless that has been done. Call it while no other thread reads archives. */
struct error *spool_add(const char *path);
/* A borrowed descriptor of the copy, or -1. */
int spool_find(const char *path);

#endif
