/* Opens the events that sample a command, processes, a cgroup or the machine, as the kernel allows.
 */
#ifndef OPKIT_CAPTURE_SAMPLER_H
#define OPKIT_CAPTURE_SAMPLER_H

#include "format/archive/types.h"
#include "format/base/notes.h"
#include "record/bpf/deep_stacks.h"
#include "record/capture/ring.h"
#include "record/capture/target.h"
#include "record/events/event.h"
#include "record/stream/source.h"
#include "record/unwind/registers.h"
#include "record/unwind/stack_tops.h"

struct sampler_request {
	const struct target *target;
	struct event_list events; /* empty for the default */
	uint64_t frequency_hz;    /* 0 for the default */
	bool has_call_graphs;
	const struct sampled_cpu *cpu; /* NULL for the kernel's own call chains */
};

/*
 * Each CPU has a ring for each event. Mappings, names, forks and exits have their own, so that a
 * flood of samples cannot push them out, and so that they can wake us while samples gather.
 */
struct sampler {
	const struct target *target;
	struct perf_event_attr samples, sideband; /* what the rings of each kind have in common */
	struct event_list events;
	bool has_default_event;
	uint64_t frequency_hz, highest_hz;
	uint64_t period_ns; /* near that of the frequency; see period.h */
	struct opa_event stored[EVENTS_MAX];
	struct ring_list rings;
	struct deep_stacks deep_stacks;
	struct source_list sources; /* all of the above, for the drain */
	struct stack_tops *tops;    /* NULL unless stacks are copied */
	size_t cpu_count;
	struct arena arena;
};

/* Notes say what was settled for. The sampler must not move. Deinitialise it whatever the result.
 */
struct error *sampler_init(struct sampler *sampler, const struct sampler_request *request,
			   struct notes *notes);
void sampler_deinit(struct sampler *sampler);

/* A command's events start by themselves, at its exec. */
void sampler_start(const struct sampler *sampler, struct notes *warnings);
/* Only the records of mappings, names, forks and exits. */
void sampler_start_sideband(const struct sampler *sampler, struct notes *warnings);

void sampler_note_missed_cpus(const struct sampler *sampler, struct notes *notes);

#endif
