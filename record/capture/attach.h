/* Has every thread of running processes write to the given rings, without stopping them. */
#ifndef OPKIT_CAPTURE_ATTACH_H
#define OPKIT_CAPTURE_ATTACH_H

#include "format/base/notes.h"
#include "record/capture/ring.h"

/*
 * Takes their descendants too. A thread that is born meanwhile may get two events; its samples then
 * have two sources.
 */
struct error *attach_processes(struct ring_list *rings, const struct id_list *pids,
			       struct notes *notes);

#endif
