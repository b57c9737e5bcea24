/* The loaded programs of kernel/sampling.bpf.c, and the memory that they share with us. */
#ifndef OPKIT_BPF_SAMPLING_H
#define OPKIT_BPF_SAMPLING_H

#include "record/bpf/kernel/java.h"
#include "record/bpf/kernel/python.h"
#include "record/bpf/kernel/shared.h"
#include "record/unwind/go_stacks.h"
#include "record/unwind/stack_tops.h"

struct bpf_sampling {
	int program_fd; /* for the events that sample */
	struct program_state *state;
	struct stack_tops *tops;
	uint64_t *losses; /* samples that did not fit, by output */
	uint32_t event_count;

	struct bpf_object *object;
	struct bpf_link *new_tasks;
};

struct bpf_sampling_request {
	uint32_t event_count;
	bool copies_stacks;
	bool follows_members; /* the children of members become members */
};

/* NULL if opkit was built without BPF, or the kernel refuses it. */
struct bpf_sampling *bpf_sampling_create(struct bpf_sampling_request request);
void bpf_sampling_destroy(struct bpf_sampling *sampling);

static inline uint32_t bpf_sampling_output(const struct bpf_sampling *sampling, int cpu,
					   uint32_t event)
{
	return (uint32_t)cpu * sampling->event_count + event;
}

/* `fd` is a running BPF output event on that CPU. False, with errno set, on failure. */
bool bpf_sampling_set_output(const struct bpf_sampling *sampling, uint32_t output, int fd);

/* The process's samples then have its Python frames, or with NULL, no longer. */
void bpf_sampling_set_python(const struct bpf_sampling *sampling, uint32_t pid,
			     const struct python_process *process);

/* Likewise, for the stack that each of its threads is not on. */
void bpf_sampling_set_go(const struct bpf_sampling *sampling, uint32_t pid,
			 const struct go_process *process);

/* Likewise, for its virtual threads' frames on the heap. */
void bpf_sampling_set_jvm(const struct bpf_sampling *sampling, uint32_t pid,
			  const struct java_process *process);

static inline bool members_hold(const struct program_state *state, uint32_t pid)
{
	return pid < PID_LIMIT &&
	       __atomic_load_n(&state->members[pid / 64], __ATOMIC_RELAXED) >> pid % 64 & 1;
}

static inline void members_add(struct program_state *state, uint32_t pid)
{
	if (pid < PID_LIMIT)
		__atomic_fetch_or(&state->members[pid / 64], (uint64_t)1 << pid % 64,
				  __ATOMIC_RELAXED);
}

#endif
