/*
 * Files under an output directory. Whatever a path holds, and whatever links lie there, none lands
 * outside, and each replaces only what the same tool has written.
 */
#ifndef OPKIT_OUTPUT_OUTPUT_TREE_H
#define OPKIT_OUTPUT_OUTPUT_TREE_H

#include "format/base/output_file.h"

struct output_tree {
	const char *directory;
	const char *role; /* see struct output_file */
	/* May be NULL. It tells earlier output by its contents, as copying a tree loses our marks.
	 */
	bool (*recognises)(const char *path);
};

/* It starts zeroed. */
struct tree_file {
	struct output_file output;
	const struct output_tree *tree;
	int parent;
};

/* Creates the directory itself, with its parents. */
struct error *output_tree_prepare(const char *directory);

/* Begins DIRECTORY/PATH. The tree is borrowed. Deinitialise the file whatever the result. */
struct error *tree_file_create(struct tree_file *file, const struct output_tree *tree,
			       const char *path);
/* Gives it its name, unless writing has led to the error `earlier`, which is passed on. */
struct error *tree_file_finish(struct tree_file *file, struct error *earlier);
void tree_file_deinit(struct tree_file *file);

/* Makes DIRECTORY/PATH a hard link to `existing`. */
struct error *output_tree_link(const struct output_tree *tree, const char *path,
			       const char *existing);

#endif
