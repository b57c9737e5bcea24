/* The CPU time that the kernel has charged, which it counts apart from any sampling. */
#ifndef OPKIT_OS_CPU_TIME_H
#define OPKIT_OS_CPU_TIME_H

#include <stdbool.h>
#include <stdint.h>

/* The total is exact. The kernel splits it by where its ticks fell, and /proc rounds down. */
enum cpu_mode {
	CPU_TOTAL,
	CPU_USER,
	CPU_KERNEL,
	CPU_MODES
};

struct cpu_time {
	int64_t ns[CPU_MODES];
};

/* The unit of /proc, and the longest tick that a kernel has. */
enum {
	CPU_TICK_NS = 10 * 1000 * 1000
};

struct process_time {
	struct cpu_time own;      /* of all its threads, ended or not */
	struct cpu_time children; /* that it has waited for, with theirs */
};

/* False once the process has been waited for. The second is quicker, and gives only one total. */
bool cpu_time_of_process(uint32_t pid, struct process_time *ret);
bool cpu_time_total_of_process(uint32_t pid, struct process_time *ret);

/* False for a cgroup of version 1. */
bool cpu_time_of_cgroup(const char *path, struct cpu_time *ret);
/* What a hypervisor has taken from all CPUs. Events run on meanwhile, but no task is charged. */
int64_t cpu_time_stolen_ns(void);

#endif
