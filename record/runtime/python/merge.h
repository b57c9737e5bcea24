/* Puts a chain of Python frames into a sample's native stack. */
#ifndef OPKIT_PYTHON_MERGE_H
#define OPKIT_PYTHON_MERGE_H

#include "format/archive/types.h"
#include "record/runtime/python/codes.h"
#include "record/stream/perf_record.h"
#include "record/unwind/unwind.h"

/* The frames that one native frame of the interpreter loop runs. */
struct python_run {
	size_t end;    /* among the Python frames */
	uint64_t loop; /* an address in that native frame */
};

/* It starts zeroed. */
struct python_merger {
	struct frame_list python, merged;
	ARRAY(struct python_run) runs;
	struct opa_function divider_function;
	struct opa_frame divider;
};

void python_merger_deinit(struct python_merger *merger);

/* As `merge` in runtime.h. */
enum opa_unwind_status python_merge(struct python_merger *merger, struct python_codes *codes,
				    const struct perf_record *record, const struct addr_list *sps,
				    struct frame_list *frames,
				    enum opa_unwind_status unwind_status);

#endif
