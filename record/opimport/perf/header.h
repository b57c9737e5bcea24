/* What a perf.data says of itself. */
#ifndef OPKIT_PERF_HEADER_H
#define OPKIT_PERF_HEADER_H

#include <sys/stat.h>

#include "format/archive/types.h"
#include "format/base/identity.h"
#include "format/base/map.h"
#include "record/stream/perf_record.h"

struct perf_event {
	struct perf_event_attr attr;
	const char *name; /* as perf has it; NULL if it does not say */
	bool has_samples;
	bool is_stored;
	uint32_t number; /* in the archive */
};

struct perf_header {
	struct stat input;
	bool is_pipe_form;
	bool is_unfinished; /* perf never came to fill in the header */
	bool is_one_of_several;
	uint64_t data_start, data_end;
	const char *flaw; /* NULL unless a part of the description is missing */

	ARRAY(struct perf_event) events;
	struct map event_by_id; /* indexes, plus 1 */
	struct map name_by_tracepoint;

	struct opa_recording recording;           /* but for events; no text is NULL */
	uint64_t first_sample_ns, last_sample_ns; /* 0 if unknown */
	uint64_t clock_unix_ns, clock_ns;         /* one moment on both clocks; 0 if unknown */

	/* Modules go by "[name]" and the kernel by PERF_KERNEL_NAME. */
	struct interner build_paths;
	ARRAY(struct identity) build_ids; /* none for a path that has several */
	struct arena arena;
};

#define PERF_KERNEL_NAME "[kernel.kallsyms]"

void perf_header_deinit(struct perf_header *header);

/* Both are valid until the next record is applied. NULL if there is none. */
struct perf_event *perf_header_event_with_id(const struct perf_header *header, uint64_t id);
struct perf_event *perf_header_event_of(const struct perf_header *header,
					const struct perf_event_header *record);

struct identity perf_header_build_id(const struct perf_header *header, const char *path);

/* "[name]" for a module's path or name, else PERF_KERNEL_NAME. The caller frees it. */
char *perf_kernel_part_name(const char *path);

#endif
