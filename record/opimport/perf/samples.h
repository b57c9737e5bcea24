/* Gives a sample from perf the form that the recorder's own have. */
#ifndef OPKIT_PERF_SAMPLES_H
#define OPKIT_PERF_SAMPLES_H

#include "record/opimport/perf/header.h"
#include "record/stream/perf_record.h"
#include "record/unwind/registers.h"

enum {
	PERF_MAX_REGISTERS = 64
};

/* NULL unless the event has stack copies that we can walk. */
const struct sampled_cpu *perf_sampled_cpu(const struct perf_header *header,
					   const struct perf_event_attr *attr);

/* `mode` is a PERF_RECORD_MISC_CPUMODE. The record may then point to `registers`. */
void perf_sample_adapt(const struct perf_header *header, const struct perf_event_attr *attr,
		       unsigned mode, uint64_t registers[PERF_MAX_REGISTERS],
		       struct perf_record *record);

#endif
