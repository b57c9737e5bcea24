/* Lets a thread get its CPU time on a machine that has far more work than CPUs. */
#ifndef OPKIT_OS_PRIORITY_H
#define OPKIT_OS_PRIORITY_H

#include <stdbool.h>
#include <sys/types.h>

/* Of the calling thread. */
bool priority_is_usual(void);

/* False if that is not allowed. It takes root or CAP_SYS_NICE. */
bool priority_raise(pid_t tid);
void priority_restore(pid_t tid);

/*
 * From Linux 6.12 the calling thread then runs as soon as it wakes, though it gets no more time
 * in all. Anyone may ask for this.
 */
void priority_prefer_latency(void);

#endif
