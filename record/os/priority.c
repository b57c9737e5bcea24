#include "record/os/priority.h"

#include <sys/resource.h>

/* It weighs as much as 87 usual threads. A real-time priority could starve them. */
enum {
	RAISED_NICE = -20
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
