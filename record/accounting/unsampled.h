/* Shares out what no sample saw among the processes, and writes it as stand-in samples. */
#ifndef OPKIT_ACCOUNTING_UNSAMPLED_H
#define OPKIT_ACCOUNTING_UNSAMPLED_H

#include "record/pipeline/pipeline.h"

struct unsampled {
	uint32_t event;
	uint64_t count, weight; /* of the stand-ins, and of each */
	double weight_per_ns;
	bool follows_time; /* so that what an account owes is known */
	uint64_t from_ns, until_ns;
};

/* The processes are those of the pipeline's accounts. */
void unsampled_write(struct pipeline *pipeline, const struct unsampled *unsampled);

#endif
