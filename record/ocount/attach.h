/* Opens the counters that a request asks for, as far as this user may. */
#ifndef OPKIT_OCOUNT_ATTACH_H
#define OPKIT_OCOUNT_ATTACH_H

#include "format/base/notes.h"
#include "record/ocount/counters.h"
#include "record/ocount/options.h"

/* It may add the default event to the request, or take the kernel out of its events. */
struct error *attach_counters(struct count_request *request, pid_t command_pid, struct notes *notes,
			      struct counters *counters);

/* Whether all of the processes or threads that the request names have ended. */
bool attached_tasks_have_ended(const struct count_request *request);

#endif
