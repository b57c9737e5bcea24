/* Looks often at the files that list code without times, to learn when each entry appeared. */
#ifndef OPKIT_RECORD_PERF_MAP_POLL_H
#define OPKIT_RECORD_PERF_MAP_POLL_H

#include "record/tasks.h"

/* Does nothing unless it is due. Returns when it next is, which may be never: UINT64_MAX. */
uint64_t perf_maps_poll(struct tasks *tasks);

#endif
