/* The file that a recording goes to. Earlier data gives way only once the recording has begun. */
#ifndef OPKIT_ARCHIVE_OUTPUT_H
#define OPKIT_ARCHIVE_OUTPUT_H

#include <stdbool.h>
#include <sys/stat.h>

#include "format/base/error.h"
#include "format/base/notes.h"

struct output_request {
	const char *path;              /* NULL to use a session directory */
	const char *session_directory; /* NULL for the default, which is created */
	bool append;
	/* For a conversion: a signal removes the unfinished file, and it is synced before it is
	 * named. */
	bool is_all_or_nothing;
};

struct output {
	int fd;
	char *path;
	char *log_path;       /* NULL outside a session directory */
	char *displaced_path; /* where an existing file goes */
	char *temporary_path; /* NULL when appending */
	char *claim_path;     /* a lock file, held until the archive has its name */
	int claim_fd;
	char *notice; /* after output_commit(): what became of the earlier archive, or NULL */
	/* The archives that were at the two names. The first stays locked. */
	int earlier_fd, older_fd;
	bool has_displaced;
	off_t size_before;
	bool is_all_or_nothing, is_committed;
};

/* Deinitialise it whatever the result. Unless committed, that puts everything back as it was. */
struct error *output_init(struct output *output, const struct output_request *request);
void output_deinit(struct output *output);

/* Makes a session directory's samples directory, whose path the caller frees whatever the result.
 */
struct error *output_make_session(const char *directory, char **samples_ret);

/* Fails if committing would replace or move this file. */
struct error *output_spare(const struct output *output, const struct stat *input);

/* Gives the file its name. If that fails, a recording keeps the temporary one, which `path` then
 * holds. */
struct error *output_commit(struct output *output);

/*
 * Drops a committed recording that is of no use, and puts back the archives that gave way to it.
 * False if they had no samples, or if there were none.
 */
bool output_withdraw(struct output *output, struct notes *notes);

#endif
