/* Times, CPUs and weights are stored as differences from a guess that writer and reader share. */
#ifndef OPKIT_ARCHIVE_PREDICTOR_H
#define OPKIT_ARCHIVE_PREDICTOR_H

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/cursor.h"

/* As it is stored: plus one, and 0 if it is unknown. */
static inline uint32_t cpu_encode(int32_t cpu)
{
	return cpu >= 0 && cpu < OPA_MAX_CPUS ? (uint32_t)cpu + 1 : 0;
}

/* The state of one segment. It starts zeroed. */
struct predictor {
	struct id_list cpu_of_task; /* plus one; 0 is unknown */
	ARRAY(uint64_t) tick_of_cpu;
	uint64_t weight_of_event[OPA_MAX_EVENTS];
};

/* `task` is the number of the sample's task in the segment. */
void predictor_encode(struct predictor *predictor, const struct opa_recording *recording,
		      uint32_t task, const struct opa_sample *sample, struct buffer *columns);
/* Fills in all of the sample but its task. False if the columns hold impossible values. */
bool predictor_decode(struct predictor *predictor, const struct opa_recording *recording,
		      uint32_t task, struct cursor *columns, struct opa_sample *ret);
/* Leaves it zeroed. */
void predictor_deinit(struct predictor *predictor);

#endif
