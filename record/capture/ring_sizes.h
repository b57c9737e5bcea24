/* Gives each CPU its rings, as large as the kernel allows. */
#ifndef OPKIT_CAPTURE_RING_SIZES_H
#define OPKIT_CAPTURE_RING_SIZES_H

#include "record/capture/sampler_state.h"
#include "record/stream/source.h"

/* The kernel's limit. It copies only as far as the stack goes, but the ring pays for all. */
enum {
	LARGEST_STACK_COPY = 65528
};

/* These choose the size of the rings, and with it that of the kernel's stack copies. */
void ring_sizes_choose(struct sampler *sampler, uint64_t memory_size);
bool ring_sizes_shrink(struct sampler *sampler);
size_t ring_size_for(const struct sampler *sampler,
		     enum source_kind kind); /* false if they are the smallest */
size_t ring_sizes_least_locked(const struct sampler *sampler);

#endif
