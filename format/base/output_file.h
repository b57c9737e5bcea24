/*
 * The one way to write a file. It is written under a temporary name and renamed, so it appears
 * whole or not at all, and it does not take the place of anything precious. See docs/trust.md.
 */
#ifndef OPKIT_BASE_OUTPUT_FILE_H
#define OPKIT_BASE_OUTPUT_FILE_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>

#include "format/base/error.h"

/* It starts zeroed, and only one is open at a time. */
struct output_file {
	FILE *stream;
	char *shown;          /* for messages */
	char *path;           /* with no link at its end; NULL for a pipe, a device or stdout */
	char *temporary_path; /* NULL once it has its name */
	const char *role;     /* such as "report"; a later run may replace a file of its own role */
	mode_t mode;
};

/* Says what else an existing file is, such as "a source of the profile", or NULL. */
struct output_guard {
	const char *(*identify)(void *context, const char *path, const struct stat *status);
	void *context;
};

/* It identifies the files among the words, which end with NULL. */
struct output_guard output_guard_of_command(char **words);

/*
 * For a file that the user has named; NULL and "-" mean stdout. It replaces no program, recording
 * or source, and nothing that the guard identifies. An earlier file passes on its mode and owner.
 */
struct error *output_file_open(struct output_file *file, const char *path,
			       struct output_guard guard);
/* For a caller that decides by itself whether what is at the path may be replaced. */
struct error *output_file_create(struct output_file *file, const char *path, const char *shown,
				 const char *role);

/* It holds part of this file, so only the owner may read it unless all can read that. */
void output_file_copy_of(struct output_file *file, const char *original);

/* Gives it its name. What is written afterwards is added in plain sight. */
struct error *output_file_publish(struct output_file *file);
/* Publishes and closes it, unless writing has led to the error `earlier`, which is passed on. */
struct error *output_file_finish(struct output_file *file, struct error *earlier);
/* Discards it if it has no name yet. */
void output_file_deinit(struct output_file *file);

/* Whether we wrote the file in that role, and nothing has changed it since. */
bool output_is_ours(int fd, const char *role);

/* Until the next call, a signal that ends the program removes these files. Either may be NULL. */
void output_remove_on_signals(const char *path, const char *other_path);

#endif
