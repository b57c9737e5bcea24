/* Opens the file that a report tool writes. */
#ifndef OPKIT_QUERY_REPORT_FILE_H
#define OPKIT_QUERY_REPORT_FILE_H

#include "format/base/output_file.h"
#include "tools/query/profile.h"

/*
 * As output_file_open(), and it spares the sources that the profiles name. The second may be NULL.
 * Tools open it late, since only a loaded profile can tell.
 */
struct error *report_file_open(struct output_file *file, const char *path, struct profile *profile,
			       struct profile *other);

#endif
