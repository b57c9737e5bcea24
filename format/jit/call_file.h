/* The call counts that libmtrace keeps. See protocol.h. */
#ifndef OPKIT_JIT_CALL_FILE_H
#define OPKIT_JIT_CALL_FILE_H

#include "format/archive/types.h"
#include "format/base/array.h"
#include "format/base/memory.h"

/* It starts zeroed. */
struct call_counts {
	ARRAY_FIELDS(struct opa_call_count); /* by method number */
	struct arena names;
};

/* False if the file is garbled or cut short. The result then has the methods that are sound. */
bool call_file_read(int fd, struct call_counts *ret);
void call_counts_deinit(struct call_counts *counts);

#endif
