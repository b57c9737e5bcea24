/* The daemon's recorder, which exists only between a start and a stop. */
#ifndef OPKIT_OPCONTROL_COLLECTOR_H
#define OPKIT_OPCONTROL_COLLECTOR_H

#include "format/base/notes.h"
#include "record/session/recorder.h"

/* It starts zeroed, but for the request. */
struct collector {
	const struct recorder_request *request;
	struct recorder *recorder; /* NULL unless collecting */
	struct notes notes;
	char *failure; /* what ended the last collection, if an error did */
};

void collector_deinit(struct collector *collector);

/* Gives the error that a start would, and changes nothing. */
struct error *collector_rehearse(const struct recorder_request *request);

/* Neither minds being asked twice. */
struct error *collector_start(struct collector *collector);
struct error *collector_stop(struct collector *collector);

/* An error in either of these ends the collection. */
struct error *collector_dump(struct collector *collector);
/* Returns when `fd` is readable, or there are new notes. */
struct error *collector_run_until(struct collector *collector, int fd);

/* Saves the current session under that name, or drops it for NULL, and goes on as before. */
struct error *collector_clear_current(struct collector *collector, const char *saved_name);

#endif
