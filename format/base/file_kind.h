/* What a file is, by its first bytes or its name, and who can read it. */
#ifndef OPKIT_BASE_FILE_KIND_H
#define OPKIT_BASE_FILE_KIND_H

#include <stdbool.h>
#include <sys/stat.h>

enum file_kind {
	FILE_OTHER,
	FILE_EMPTY,
	FILE_PROGRAM,
	FILE_ARCHIVE,
	FILE_FOREIGN_RECORDING,
	FILE_REPORT, /* it starts as one of ours does, which not all of ours can be told by */
};

enum file_kind file_kind_of(int fd);

/* These look only at the name. */
bool path_is_source_like(const char *path);
bool path_is_c_source(const char *path);
bool path_is_script(const char *path);
/* It is not hidden, and has an extension that is not known as one of data or settings. */
bool path_may_be_source(const char *path);
/* Whether it is the directory, or beneath it. Both are absolute, with no links. */
bool path_is_within(const char *path, const char *directory);

/* By the modes of the file and of the directories above it. The path has no links. */
bool file_is_readable_by(const char *real_path, uid_t user);
/*
 * Whether everyone who can enter the directory can read the file. False if there is no such
 * file.
 */
bool file_is_public_in(const char *path, const char *directory);

#endif
