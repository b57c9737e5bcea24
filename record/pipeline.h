/* Takes records in time order, keeps track of processes, and writes samples with their stacks. */
#ifndef OPKIT_RECORD_PIPELINE_H
#define OPKIT_RECORD_PIPELINE_H

#include "format/archive/writer.h"
#include "record/kernel.h"
#include "record/tasks.h"

struct pipeline_totals {
	uint64_t samples, kernel_samples, cut_stacks;
	uint64_t losses[OPA_LOSS_COUNT];
};

struct pipeline {
	struct opa_writer *writer;
	const struct sampled_cpu *sampled_cpu; /* NULL for no call graphs */
	struct kernel *kernel;
	struct image_store images;
	struct tasks tasks;
	struct image unmapped;
	struct frame_list stack;
	uint64_t start_ns; /* of the first record */
	struct pipeline_totals totals;
};

/* The pipeline must not move, and borrows what it is given. */
void pipeline_init(struct pipeline *pipeline, struct opa_writer *writer, struct kernel *kernel,
		   const struct sampled_cpu *sampled_cpu);
void pipeline_deinit(struct pipeline *pipeline);

void pipeline_apply(struct pipeline *pipeline, const struct perf_record *record);

/* Call this some times a second. It returns whether any process is a JVM. */
bool pipeline_read_counters(struct pipeline *pipeline);
/* Call this before each flush: it writes the names of JIT code, and the remarks. */
void pipeline_settle(struct pipeline *pipeline);
/* After the last record: writes all that is still held back. */
void pipeline_finish(struct pipeline *pipeline);

#endif
