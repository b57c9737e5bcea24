/* Chooses for each segment the least work that gives the same profile. */
#ifndef OPKIT_LOAD_READ_PLAN_H
#define OPKIT_LOAD_READ_PLAN_H

#include "format/archive/decoded_segment.h"
#include "tools/query/load/run_index.h"
#include "tools/query/load/sample_filter.h"

struct read_plan {
	ARRAY_FIELDS(struct segment_job);
};

/* A segment that gets no job is decoded as it is read. */
void read_plan_make(struct read_plan *plan, const struct input_list *inputs,
		    const struct run_index *index, const struct sample_filter *filter);

#endif
