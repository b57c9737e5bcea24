/* One live recording: from the kernel's rings, through the pipeline, to an archive or a series. */
#ifndef OPKIT_SESSION_RECORDER_H
#define OPKIT_SESSION_RECORDER_H

#include <limits.h>
#include <poll.h>

#include "format/archive/output.h"
#include "format/archive/types.h"
#include "format/base/notes.h"
#include "record/accounting/accounting.h"
#include "record/capture/drain.h"
#include "record/capture/fast_sampling.h"
#include "record/capture/sample_alarm.h"
#include "record/capture/sampler.h"
#include "record/capture/sampler_state.h"
#include "record/capture/target.h"
#include "record/events/event.h"
#include "record/images/kernel.h"
#include "record/pipeline/pipeline.h"
#include "record/runtime/hotspot/exact_java.h"
#include "record/runtime/python/probe.h"
#include "record/session/rotation.h"
#include "record/stream/perf_record.h"

/* It starts zeroed. */
struct recorder_request {
	struct target target;
	struct output_request output;
	struct event_list events; /* empty for the default */
	uint64_t frequency_hz;    /* 0 for the default */
	bool walks_stacks;
	bool is_wall;
	bool leaves_java_alone; /* even a JVM that the command starts is not written to */
	uint64_t default_split;
	char vmlinux[PATH_MAX];    /* empty if not given */
	struct string_list images; /* unless empty, only samples of these files are kept */
	const char *program;       /* a command's first word, else NULL */
	const char *description;   /* stored as the command line */
	/* Each is 0 if not given. */
	uint64_t delay_ns, duration_ns, rotation_ns, kept_size;
	unsigned thread_count;
	struct arena arena;
};

void recorder_request_deinit(struct recorder_request *request);

/*
 * The time of --delay is recorded like a part of a series, into nothing. The next part thus starts
 * exactly, with all that has been learned of the processes.
 */
struct delay {
	struct opa_writer *writer; /* NULL without one, and after it */
	int fd;
	struct pipeline_totals totals; /* at its end */
	double sampled[EVENTS_MAX], unsampled[EVENTS_MAX];
};

struct recorder {
	const struct recorder_request *request;
	struct notes *notes;
	struct opa_recording recording;
	struct opa_event elapsed_event; /* the one event of a wall-clock recording */
	struct sampler sampler;
	struct rotation rotation;
	struct output output;
	struct opa_writer *writer;
	struct delay delay;
	struct kernel kernel;
	struct pipeline pipeline;
	struct accounting accounting;
	struct fast_sampling fast;
	struct exact_java exact_java;
	struct python_probe *python; /* NULL unless stacks are copied */
	struct sample_alarm alarm;
	struct drain *drain;
	struct record_list batch;
	ARRAY(struct pollfd) polled; /* the caller's, the drain's, then one for each process */
	size_t running_processes;
	uint64_t series_start_ns, start_ns; /* the second is that of the current archive */
	uint64_t end_ns, next_flush_ns, next_archive_ns;
	uint64_t flushes, lost_before;
	bool is_stopped;
	bool has_command_failed; /* the caller sets it before recorder_finish() */
	/* Why a series has no archive now. The last writer then only counts what it is given. */
	struct error *write_failure;
	uint64_t unwritten; /* samples */
	bool has_misnamed;  /* an archive, so a script would read an earlier one in its place */
	bool is_done;       /* its time is up, or its processes have ended */
	struct arena arena;
};

/* Stack copies come and go in bursts; giving their pages back costs more than unwinding. */
void recorder_tune_allocator(unsigned thread_count);

/* The request and the notes are borrowed. Deinitialise the recorder whatever the result. */
struct error *recorder_init(struct recorder *recorder, const struct recorder_request *request,
			    struct notes *notes);
void recorder_deinit(struct recorder *recorder);

/* Starts sampling, and gives the archive its name. For a command, call it once that is running. */
void recorder_start(struct recorder *recorder);

/*
 * Records until `fd` is readable, there are new notes, or it is done. After an error, sampling has
 * stopped for good.
 */
struct error *recorder_run_until(struct recorder *recorder, int fd, bool *is_readable_ret);
/* Makes every sample so far readable. */
struct error *recorder_dump(struct recorder *recorder);
struct error *recorder_finish(struct recorder *recorder);

#endif
