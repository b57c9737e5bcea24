/* Samples a command, processes, a cgroup or the machine, as the kernel allows. */
#ifndef OPKIT_CAPTURE_SAMPLER_H
#define OPKIT_CAPTURE_SAMPLER_H

#include "format/base/notes.h"
#include "record/capture/sampler_state.h"
#include "record/capture/target.h"
#include "record/events/event.h"
#include "record/unwind/registers.h"

struct sampler_request {
	const struct target *target;
	struct event_list events; /* empty for the default */
	uint64_t frequency_hz;    /* 0 for the default */
	bool has_call_graphs;
	const struct sampled_cpu *cpu; /* NULL for the kernel's own call chains */
	bool may_use_bpf;
	bool is_wall;
};

/* Notes say what was settled for. The sampler must not move. Deinitialise it whatever the result.
 */
struct error *sampler_init(struct sampler *sampler, const struct sampler_request *request,
			   struct notes *notes);
void sampler_deinit(struct sampler *sampler);

/* A command's events start by themselves, at its exec. */
void sampler_start(struct sampler *sampler, struct notes *warnings);
/* Only the records of mappings, names, forks and exits. */
void sampler_start_sideband(const struct sampler *sampler, struct notes *warnings);
/* Nothing may be reading the sources meanwhile. */
void sampler_stop(struct sampler *sampler);

/* How much of a stack a sample can have. */
uint32_t sampler_stack_copy_size(const struct sampler *sampler);
/* Warns if the kernel has lowered its limit on rates since the start. */
void sampler_note_lowered_limit(const struct sampler *sampler, struct notes *notes);

#endif
