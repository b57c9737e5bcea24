/* One live recording: from the kernel's rings, through the pipeline, to an archive. */
#ifndef OPKIT_RECORD_RECORDER_H
#define OPKIT_RECORD_RECORDER_H

#include <limits.h>

#include "record/drain.h"
#include "record/output.h"
#include "record/pipeline.h"

struct recorder_request {
	struct output_request output;
	uint64_t frequency_hz; /* 0 for the default */
	bool walks_stacks;
	uint64_t default_split;
	char vmlinux[PATH_MAX]; /* empty if not given */
	char *const *command;
};

struct recorder {
	struct opa_recording recording;
	struct sampler sampler;
	struct output output;
	struct opa_writer *writer;
	struct kernel kernel;
	struct pipeline pipeline;
	struct drain *drain;
	struct record_list batch;
	uint64_t start_ns, next_flush_ns, next_reading_ns;
	bool has_jvm;
	struct arena arena;
};

/* Makes ready to sample `pid` from its next exec. The request is borrowed. Deinitialise the
 * recorder whatever the result. */
struct error *recorder_init(struct recorder *recorder, const struct recorder_request *request,
			    pid_t pid, struct notes *notes);
void recorder_deinit(struct recorder *recorder);

/* Records until `fd` is readable. After an error, sampling has stopped for good. */
struct error *recorder_run_until(struct recorder *recorder, int fd);
struct error *recorder_finish(struct recorder *recorder);

#endif
