#include "record/os/priority.h"

#include <linux/sched.h>
#include <linux/sched/types.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* It weighs as much as 87 usual threads. A real-time priority could starve them. */
enum {
	RAISED_NICE = -20,
	SHORTEST_SLICE_NS = 100 * 1000,
};

bool priority_is_usual(void)
{
	return getpriority(PRIO_PROCESS, 0) == 0;
}

bool priority_raise(pid_t tid)
{
	return setpriority(PRIO_PROCESS, (id_t)tid, RAISED_NICE) == 0;
}

void priority_restore(pid_t tid)
{
	setpriority(PRIO_PROCESS, (id_t)tid, 0);
}

void priority_prefer_latency(void)
{
	struct sched_attr attr = {0};
	if (syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0) != 0 ||
	    attr.sched_policy != SCHED_NORMAL)
		return;
	attr.sched_runtime = SHORTEST_SLICE_NS;
	syscall(SYS_sched_setattr, 0, &attr, 0);
}
