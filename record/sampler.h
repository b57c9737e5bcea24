/* Opens the events that sample a process and all that it starts, as well as the kernel allows. */
#ifndef OPKIT_RECORD_SAMPLER_H
#define OPKIT_RECORD_SAMPLER_H

#include "format/base/notes.h"
#include "record/ring.h"

struct sampler_request {
	pid_t pid;              /* it has not called exec yet */
	uint64_t frequency_hz;  /* 0 for the default */
	uint64_t register_mask; /* 0 for no call graphs */
};

/*
 * Each CPU has two rings. Mappings, names, forks and exits have their own, so that a flood of
 * samples cannot push them out, and so that they can wake us while samples are left to gather.
 */
struct sampler {
	struct perf_event_attr samples, changes;
	ARRAY(struct ring) rings;
	size_t cpu_count;
	struct opa_event event;
};

/* Notes say what was settled for. The sampler must not move. Deinitialise it whatever the result.
 */
struct error *sampler_init(struct sampler *sampler, const struct sampler_request *request,
			   struct notes *notes);
void sampler_deinit(struct sampler *sampler);

#endif
