/* Has the BPF program copy both stacks of a Go thread. Its context is a bpf_sampling, or NULL. */
#ifndef OPKIT_GO_GO_RUNTIME_H
#define OPKIT_GO_GO_RUNTIME_H

#include "record/runtime/runtime.h"

extern const struct runtime_type go_runtime_type;

#endif
