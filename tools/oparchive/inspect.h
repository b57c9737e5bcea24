/* Reads an archive through, without naming anything, to describe or to verify it. */
#ifndef OPKIT_OPARCHIVE_INSPECT_H
#define OPKIT_OPARCHIVE_INSPECT_H

#include <stdio.h>

#include "format/base/notes.h"

/* Writes "key: value" lines. Damage is a note. */
struct error *inspect_describe(const char *path, FILE *out, struct notes *notes);
/* Damage, and a missing end, are errors. */
struct error *inspect_verify(const char *path, FILE *out, struct notes *notes);

#endif
