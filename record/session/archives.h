/* Opens and closes a recording's archive, or each archive of its series. */
#ifndef OPKIT_SESSION_ARCHIVES_H
#define OPKIT_SESSION_ARCHIVES_H

#include "format/archive/types.h"
#include "format/base/error.h"
#include "record/session/recorder.h"

enum {
	/* With the tenth of a second that a sample can wait in its ring, it is on disk in one. */
	FLUSH_INTERVAL_NS = 880 * 1000 * 1000
};

/* The last moments are not worth an archive of their own. */
void archives_spare_short_one(struct recorder *recorder, uint64_t end_ns);
/* Also gives the pipeline its writer. */
struct error *archives_open_first(struct recorder *recorder, uint64_t now_ns);
/* At the very end: takes what fell into --delay out of the totals. */
void archives_leave_out_delay(struct recorder *recorder);
void archives_plan_next(struct recorder *recorder, uint64_t start_ns);
void archives_name(struct recorder *recorder);
struct error *archives_close(struct recorder *recorder, uint64_t end_ns, enum opa_stop stop);
void archives_end_contents(struct recorder *recorder, uint64_t end_ns);
/* A series outlives a full disk. Takes over the error, which may be NULL. */
struct error *archives_survive(struct recorder *recorder, struct error *error);
void archives_begin_next(struct recorder *recorder);
void archives_keep_within_size(struct recorder *recorder);

#endif
