/* What a directory holds in the way of recordings. */
#ifndef OPKIT_SPEC_ARCHIVE_DIRECTORY_H
#define OPKIT_SPEC_ARCHIVE_DIRECTORY_H

#include <stdbool.h>

#include "format/base/array.h"
#include "format/base/error.h"

/* Adds the files that are named as archives, in order. Hidden ones are not finished. */
struct error *directory_list_archives(const char *directory, struct arena *arena,
				      struct string_list *ret);

/* Whether it is a session directory, or a tree with one. */
bool directory_has_sessions(const char *directory);
/* Sessions or archives. */
bool directory_has_recordings(const char *directory);

#endif
