/* Follows processes that are already running, with their descendants. */
#ifndef OPKIT_CAPTURE_ATTACH_H
#define OPKIT_CAPTURE_ATTACH_H

#include "format/base/notes.h"
#include "record/bpf/kernel/shared.h"
#include "record/capture/event_set.h"
#include "record/capture/target.h"

/* Of a command or of processes; else 0. */
size_t attach_count_threads(const struct target *target);

/*
 * Adds an event on every thread to those sets that follow tasks. New threads inherit them, and one
 * that is born meanwhile may end up with two. Without notes, a process that has gone is no error.
 */
struct error *attach_processes(const struct event_set_list *sets, const struct id_list *pids,
			       struct notes *notes);

/* Tells the BPF program, which is already noting forks, who is in the target. */
void attach_members(struct program_state *state, const struct target *target);

#endif
