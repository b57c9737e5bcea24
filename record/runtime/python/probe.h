/*
 * Gets the chains of Python threads into their samples, for one recording. With BPF it only tells
 * the program of each process. Without, and for waits, it reads them on the drain's thread.
 */
#ifndef OPKIT_PYTHON_PROBE_H
#define OPKIT_PYTHON_PROBE_H

#include "format/base/buffer.h"
#include "record/bpf/kernel/python.h"
#include "record/bpf/sampling.h"
#include "record/stream/source.h"

struct python_probe_settings {
	struct bpf_sampling *bpf; /* may be NULL */
	/* Without BPF: asks that the drain wake for each sample, or no longer. */
	void (*set_alarm)(void *context, bool is_on);
	void *context;
};

struct python_probe *python_probe_create(struct python_probe_settings settings);
void python_probe_destroy(struct python_probe *probe);

/* These three are for the pipeline's thread. `inner_pid` is the pid as the process sees it. */
void python_probe_add(struct python_probe *probe, uint32_t pid, uint32_t inner_pid,
		      const struct python_process *process);
void python_probe_remove(struct python_probe *probe, uint32_t pid);
/* Has all code described again when it is next met. */
void python_probe_forget_code(struct python_probe *probe);

/* A supplement, for a recording without BPF. It also frees what is kept of threads that end. */
struct source python_probe_source(struct python_probe *probe);
/* Appends the chain of a blocked thread, if it has one. It fits a wait poller. */
void python_probe_read_blocked(void *context, uint32_t pid, uint32_t tid, struct buffer *ret);

#endif
