/* Divides a loss that lasts beyond the end of an archive among the archives that it starved. */
#ifndef OPKIT_ACCOUNTING_LONG_LOSSES_H
#define OPKIT_ACCOUNTING_LONG_LOSSES_H

#include "record/pipeline/pipeline.h"
#include "record/stream/perf_record.h"

/* What is left of each. It starts zeroed. */
struct long_losses {
	ARRAY_FIELDS(struct perf_record);
};

/* If the record is such a loss, leaves it the part before that time and keeps the rest. */
void long_losses_cut(struct long_losses *losses, struct perf_record *record, uint64_t end_ns);
/* For a new archive that lasts until that time. */
void long_losses_apply(struct long_losses *losses, struct pipeline *pipeline, uint64_t end_ns);

/*
 * An even division is wrong for work that changed CPU. This books up to `count` of what is left at
 * `time_ns`, to an archive that turns out to lack more.
 */
void long_losses_advance(struct long_losses *losses, struct pipeline *pipeline, uint32_t event,
			 uint64_t count, uint64_t time_ns);

#endif
