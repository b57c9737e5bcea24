/* Reads the header of a perf.data. The file form has it in sections, the pipe form in records. */
#ifndef OPKIT_PERF_HEADER_READ_H
#define OPKIT_PERF_HEADER_READ_H

#include "format/base/error.h"
#include "record/opimport/perf/header.h"

/* Leaves the descriptor at the first record. Deinitialise the header whatever the result. */
struct error *perf_header_init(struct perf_header *header, int fd, const char *path);

/* For one of the records that perf adds. */
void perf_header_apply(struct perf_header *header, const struct perf_event_header *record);

#endif
