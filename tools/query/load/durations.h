/*
 * Joins the samples into which a recorder has cut a long wait, to learn how the waits of each cell
 * vary. That, and not the luck of sampling, is what makes their sum differ from run to run.
 */
#ifndef OPKIT_LOAD_DURATIONS_H
#define OPKIT_LOAD_DURATIONS_H

#include "format/archive/types.h"
#include "format/base/map.h"
#include "tools/query/model/profile.h"

struct open_wait {
	uint32_t cell;
	uint64_t end_ns, length_ns;
};

struct wait_sums {
	double count, sum, squares, least_variance;
};

/* It starts zeroed. */
struct durations {
	ARRAY(struct open_wait) open;
	struct map open_by_thread;    /* counts from 1 */
	ARRAY(struct wait_sums) sums; /* by cell */
};

void durations_deinit(struct durations *durations);

/* For a sample of elapsed time, once it is in that cell. `offset_ns` is its recording's. */
void durations_add(struct durations *durations, struct profile *profile, uint32_t cell,
		   const struct opa_sample *sample, uint64_t offset_ns);
/* Gives the cells their variances. */
void durations_finish(struct durations *durations, struct profile *profile);

#endif
