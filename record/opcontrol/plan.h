/* What the settings mean to the recorder. */
#ifndef OPKIT_OPCONTROL_PLAN_H
#define OPKIT_OPCONTROL_PLAN_H

#include "format/base/notes.h"
#include "record/opcontrol/settings.h"
#include "record/session/recorder.h"

/* Checks that this machine has the events, and writes out all five fields of each where it can. */
struct error *plan_complete_events(struct settings *settings);

/* The event that the recorder chooses here when given none. The caller frees it. */
char *plan_default_event(void);

/* The request borrows from the settings. Deinitialise it whatever the result. */
struct error *plan_request(const struct settings *settings, struct notes *notes,
			   struct recorder_request *ret);

#endif
