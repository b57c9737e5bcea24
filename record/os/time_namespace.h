/* In a time namespace, a process's clocks differ from those of the kernel's records. */
#ifndef OPKIT_OS_TIME_NAMESPACE_H
#define OPKIT_OS_TIME_NAMESPACE_H

#include <stdbool.h>
#include <stdint.h>

enum {
	TIME_NAMESPACE_SELF = 0
};

/* How far the process's clocks are ahead of the host's. */
struct clock_offsets {
	int64_t monotonic_ns, boottime_ns;
};

/* False, and zeros, if they cannot be told, as when the process has ended. */
bool time_namespace_offsets(uint32_t pid, struct clock_offsets *ret);

#endif
