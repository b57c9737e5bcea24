/* What the runtimes of a recording share. */
#ifndef OPKIT_RUNTIME_CONTEXT_H
#define OPKIT_RUNTIME_CONTEXT_H

#include "format/archive/writer.h"
#include "format/base/notes.h"
#include "record/origin.h"

struct runtime_context {
	struct origin *origin;
	struct opa_writer *writer; /* NULL between archives */
	uint64_t start_ns;         /* of the archive */
	struct notes remarks;
	uint64_t runtimes_made;
	uint64_t next_poll_ns; /* of perf maps; 0 asks for one at once */
};

static inline uint64_t time_in_archive(const struct runtime_context *context, uint64_t time_ns)
{
	return time_ns > context->start_ns ? time_ns - context->start_ns : 0;
}

#endif
