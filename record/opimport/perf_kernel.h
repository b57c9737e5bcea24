/* Places the recorded kernel and its modules, and decides whether a kallsyms may name them. */
#ifndef OPKIT_OPIMPORT_PERF_KERNEL_H
#define OPKIT_OPIMPORT_PERF_KERNEL_H

#include "record/kernel.h"
#include "record/opimport/perf_origin.h"

/* `kallsyms_path` is the user's, or NULL. It is an error if that is of another boot. */
struct error *perf_kernel_place(struct kernel *kernel, const struct perf_origin *origin,
				const char *kallsyms_path, const struct perf_mapping *mapping);

#endif
