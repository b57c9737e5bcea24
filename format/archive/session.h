/* Where a session directory keeps its archives. */
#ifndef OPKIT_ARCHIVE_SESSION_H
#define OPKIT_ARCHIVE_SESSION_H

#include "format/base/file.h"

#define ARCHIVE_SUFFIX ".opa"
#define SESSION_LOCAL_DIRECTORY "oprofile_data"
#define SESSION_SYSTEM_DIRECTORY "/var/lib/oprofile"
#define SESSION_SAMPLES "samples"
#define SESSION_CURRENT "current"
#define SESSION_PREVIOUS "previous"

/* In any case of letters. */
static inline bool has_archive_suffix(const char *path)
{
	const char *suffix = strrchr(path, '.');
	return suffix && strcasecmp(suffix, ARCHIVE_SUFFIX) == 0;
}

/* The caller frees it. */
static inline char *session_archive_path(const char *directory, const char *session)
{
	return mem_printf("%s/" SESSION_SAMPLES "/%s" ARCHIVE_SUFFIX, directory, session);
}

/* OProfile kept a session as a directory of sample files. */
static inline bool session_is_of_oprofile(const char *path)
{
	AUTO_FREE char *of_files = mem_printf("%s/{root}", path);
	AUTO_FREE char *of_kernel = mem_printf("%s/{kern}", path);
	return file_is_directory(of_files) || file_is_directory(of_kernel);
}

#endif
