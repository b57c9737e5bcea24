/* Opens the file that a report tool writes. */
#ifndef OPKIT_OUTPUT_REPORT_FILE_H
#define OPKIT_OUTPUT_REPORT_FILE_H

#include "format/base/output_file.h"
#include "tools/query/symbolize/symbolizer.h"

/*
 * As output_file_open(), and it spares the sources that the symbolizers name. The second may be
 * NULL. Tools open it late, since only a loaded profile can tell.
 */
struct error *report_file_open(struct output_file *file, const char *path,
			       struct symbolizer *symbolizer, struct symbolizer *other);

#endif
