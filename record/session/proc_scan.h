/* Learns from /proc what the kernel's records have not told us about a process. */
#ifndef OPKIT_SESSION_PROC_SCAN_H
#define OPKIT_SESSION_PROC_SCAN_H

#include "record/pipeline/pipeline.h"
#include "record/pipeline/tasks.h"

/* Replaces its name, application and mappings. If it has gone, they stay as they are. */
void proc_scan_process(struct pipeline *pipeline, struct process *process);

/* Whether its pid runs another program by now. False if either program is unknown. */
bool proc_has_left_application(const struct process *process);

#endif
