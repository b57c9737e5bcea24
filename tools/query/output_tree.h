/* Files under an output directory. Whatever a path holds, and whatever links lie there, none lands
 * outside. */
#ifndef OPKIT_QUERY_OUTPUT_TREE_H
#define OPKIT_QUERY_OUTPUT_TREE_H

#include <stdio.h>

#include "format/base/error.h"

/* Creates the directory itself, with its parents. */
struct error *output_tree_prepare(const char *directory);
/* Creates DIRECTORY/PATH, in place of any older file. The caller closes *ret. */
struct error *output_tree_create(const char *directory, const char *path, FILE **ret);
void output_tree_remove(const char *directory, const char *path);
/* Likewise makes it a hard link to `existing`. */
struct error *output_tree_link(const char *directory, const char *path, const char *existing);

/* The two paths differ only in their last part. */
struct error *output_tree_rename(const char *directory, const char *path, const char *new_path);

#endif
