/* Places the recorded kernel and its modules, and decides whether a kallsyms may name them. */
#ifndef OPKIT_PERF_KERNEL_H
#define OPKIT_PERF_KERNEL_H

#include "record/images/kernel.h"
#include "record/opimport/perf/machine.h"
#include "record/stream/perf_record.h"

/* `kallsyms_path` is the user's, or NULL. It is an error if that is of another boot. */
struct error *perf_kernel_place(struct kernel *kernel, const struct perf_machine *machine,
				const char *kallsyms_path, const struct perf_mapping *mapping);

#endif
