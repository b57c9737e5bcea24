/* Takes records in time order, keeps track of processes, and writes samples with their stacks. */
#ifndef OPKIT_PIPELINE_PIPELINE_H
#define OPKIT_PIPELINE_PIPELINE_H

#include "format/archive/types.h"
#include "format/base/notes.h"
#include "record/images/image.h"
#include "record/images/image_store.h"
#include "record/images/kernel.h"
#include "record/pipeline/accounts.h"
#include "record/pipeline/machine.h"
#include "record/pipeline/parallel_unwind.h"
#include "record/pipeline/tasks.h"
#include "record/pipeline/wall_clock.h"
#include "record/runtime/archive_sink.h"
#include "record/runtime/runtime_set.h"
#include "record/stream/perf_record.h"
#include "record/unwind/registers.h"
#include "record/unwind/stack_tops.h"
#include "record/unwind/unwind.h"

enum {
	PIPELINE_BATCH = 1024
};

struct pipeline_totals {
	uint64_t samples, kernel_samples, truncated_stacks;
	uint64_t unsampled; /* they are among the samples */
	uint64_t exits, overlong_fast_stacks;
	uint64_t losses[OPA_LOSS_COUNT];
};

/* Zeroed, these suit a command's recording. */
struct pipeline_settings {
	/* Whole CPUs are sampled, idle or not, and `recording` then says which events are clocks.
	 */
	bool is_by_cpu;
	bool keeps_idle_time;
	bool may_sample_exits; /* a task may have samples after its exit, as it has by CPU */
	const struct opa_recording *recording;
	struct string_list kept_images; /* unless empty, only samples of these files are written */
	struct notes *notes;            /* gets the warnings too */
	struct stack_tops *tops;        /* gets those that walks find */
	struct accounts *accounts;      /* gets the samples, forks and exits */
};

struct pipeline {
	struct pipeline_settings settings;
	const struct machine *machine;
	const struct sampled_cpu *sampled_cpu; /* NULL if we do not unwind */
	struct archive_sink sink;
	struct runtime_registry runtimes;
	bool needs_prompt_samples; /* as of the last poll: walks read some live process */
	struct kernel *kernel;
	struct image_store images;
	struct tasks tasks;
	struct image unmapped, unsampled;
	struct frame_list stack;
	struct parallel_unwind parallel;
	struct wall_clock *wall; /* NULL unless elapsed time is recorded */
	struct pipeline_totals totals;
};

/* The pipeline must not move, and borrows what it is given. */
void pipeline_init(struct pipeline *pipeline, const struct machine *machine,
		   struct opa_writer *writer, struct kernel *kernel,
		   const struct sampled_cpu *sampled_cpu);
void pipeline_deinit(struct pipeline *pipeline);

void pipeline_use_threads(struct pipeline *pipeline, unsigned count);

/* From now on it writes elapsed time. `period_ns` is the CPU time between a thread's samples. */
void pipeline_record_elapsed_time(struct pipeline *pipeline, uint64_t period_ns, bool sees_kernel);

/* For a process that was running before the recording. */
void pipeline_add_running(struct pipeline *pipeline, uint32_t pid);

/* Takes over the caller's hold on the image. `is_new` says that the kernel reported the mapping. */
void pipeline_map(struct pipeline *pipeline, struct process *process,
		  const struct perf_record *record, struct image *image, bool is_new);
void pipeline_apply(struct pipeline *pipeline, const struct perf_record *record);
/* For when records were missed: what is known of processes and generated code is looked up anew. */
void pipeline_note_missed_records(struct pipeline *pipeline);
void pipeline_apply_all(struct pipeline *pipeline, struct perf_record *const *records,
			size_t count);

/* A stand-in for a sample that was never taken. The task's application may be NULL. */
void pipeline_write_unsampled(struct pipeline *pipeline, struct opa_task *task, uint32_t event,
			      uint64_t time_ns, uint64_t weight);

/* Lets the runtimes that are due, or all, look at their processes. Returns when one next is due. */
uint64_t pipeline_poll(struct pipeline *pipeline, bool polls_all);
/* Call this before each flush: it writes the names of JIT code, and the warnings. */
void pipeline_flush(struct pipeline *pipeline);

/* With a start of 0, times count from the first record. A NULL writer is for no archive. */
void pipeline_begin_archive(struct pipeline *pipeline, struct opa_writer *writer,
			    uint64_t start_ns);
/* Writes all that is still held back. Another archive may then begin. */
void pipeline_end_archive(struct pipeline *pipeline);

#endif
