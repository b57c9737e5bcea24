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

#endif
