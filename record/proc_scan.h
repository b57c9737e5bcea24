/* Learns from /proc what the kernel's records have not told us about a process. */
#ifndef OPKIT_RECORD_PROC_SCAN_H
#define OPKIT_RECORD_PROC_SCAN_H

#include "record/tasks.h"

/* Replaces its name, application and mappings. If it has gone, they stay as they are. */
void proc_scan_process(struct tasks *tasks, struct process *process, struct image_store *images);

/* Whether its pid runs another program by now. False if either program is unknown. */
bool proc_has_left_application(const struct process *process);

/* Returns the thread that shows the process's memory, or 0 if none does. */
uint32_t proc_read_maps(const struct process *process, struct buffer *ret);

#endif
