/* What a recording has asked of the kernel. The files of this folder each fill in a part. */
#ifndef OPKIT_CAPTURE_SAMPLER_STATE_H
#define OPKIT_CAPTURE_SAMPLER_STATE_H

#include "format/archive/types.h"
#include "record/bpf/sampling.h"
#include "record/capture/event_set.h"
#include "record/capture/period_changes.h"
#include "record/capture/ring.h"
#include "record/capture/short_tasks.h"
#include "record/capture/target.h"
#include "record/capture/wait_poller.h"
#include "record/events/event.h"
#include "record/stream/source.h"
#include "record/unwind/registers.h"
#include "record/unwind/stack_tops.h"

/*
 * An event that follows a task and writes to a ring is needed once for each CPU, and each new
 * thread copies them all. These say how that is kept down.
 */
struct event_layout {
	bool has_sideband_by_cpu;
	bool shares_rings; /* sideband comes with the samples of each CPU's first event */
	bool has_fast_events;
};

struct sampled_core {
	uint32_t cpu;
	uint64_t incarnation;
};

/*
 * Each CPU has a ring for each event. Mappings, names, forks and exits have their own, so that a
 * flood of samples cannot push them out, and so that they can wake us while samples gather.
 */
struct sampler {
	const struct target *target;
	const struct sampled_cpu *cpu; /* NULL unless stacks are copied */
	struct event_list events;
	struct opa_event stored[EVENTS_MAX];
	bool is_wall; /* each CPU then has a ring for context switches too */
	bool has_default_event;
	const char *why_no_cycles;
	uint64_t frequency_hz, highest_hz;
	uint64_t period_ns; /* near that of the frequency; see period.h */

	struct bpf_sampling *bpf; /* NULL if the kernel writes the samples itself */
	struct event_layout layout;
	struct perf_event_attr samples, sideband; /* what the events of each kind have in common */
	bool binds_core_types;                    /* a task needs a counter for each CPU */
	size_t sample_ring_size, sideband_ring_size;

	ARRAY(struct sampled_core) cores;
	struct ring_list rings;
	struct event_set_list sets;
	struct short_tasks short_tasks;
	struct cgroup_periods cgroup_periods;
	struct wait_poller waits;
	struct source_list sources; /* for the drain */
	struct stack_tops *tops;    /* NULL unless stacks are copied */
	struct arena arena;
};

#endif
