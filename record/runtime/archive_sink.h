/* The archive that the pipeline and the runtimes are writing to now. */
#ifndef OPKIT_RUNTIME_ARCHIVE_SINK_H
#define OPKIT_RUNTIME_ARCHIVE_SINK_H

#include "format/base/notes.h"

struct archive_sink {
	struct opa_writer *writer; /* NULL between archives */
	uint64_t start_ns;
	struct notes warnings; /* stored as remarks at the next flush */
};

static inline uint64_t time_in_archive(const struct archive_sink *sink, uint64_t time_ns)
{
	return time_ns > sink->start_ns ? time_ns - sink->start_ns : 0;
}

/* For a side file that cannot be used. Takes over the error. */
static inline void archive_sink_warn_unused(struct archive_sink *sink, struct error *error)
{
	notes_add(&sink->warnings, "%s; it is not used", error->message);
	error_destroy(error);
}

#endif
