/* Unpacks a bundle's files into a tree that gdb, gprof and --image-path can use. */
#ifndef OPKIT_OPARCHIVE_EXTRACT_H
#define OPKIT_OPARCHIVE_EXTRACT_H

#include "format/base/notes.h"

/* Prints the path of each file that it writes. */
struct error *extract(const char *bundle, const char *directory, struct notes *notes);

#endif
