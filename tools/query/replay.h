/* Goes through a profile's samples one by one, for what needs their times, threads or hosts. */
#ifndef OPKIT_QUERY_REPLAY_H
#define OPKIT_QUERY_REPLAY_H

#include "format/archive/reader.h"
#include "format/archive/types.h"
#include "tools/query/profile.h"

/* The stored things are as in the archive, not fit to print, and valid during the call. */
struct replayed_sample {
	const struct opa_recording *recording;
	const struct opa_sample *stored;
	uint64_t segment; /* while it stays the same, so do the task's address and slot.number */
	struct event *event;
	struct image *application;
	uint32_t node; /* of the profile; its location is the leaf */
};

struct replayed_arc {
	const struct opa_recording *recording;
	const struct opa_arc *stored;
	uint64_t segment;
	struct event *event;
	struct image *application;
	struct location *caller, *callee;
};

struct replay {
	void (*on_sample)(void *context, const struct replayed_sample *sample);
	/* It hears of the recordings of selected hosts, and the readings of selected processes. */
	struct opa_listener listener;
	/* May be NULL. What the listener was shown lives until now.
	 */
	void (*on_archive_end)(void *context);
	/* May be NULL. Needs NEED_ARCS; the listener's own member is not used. */
	void (*on_arc)(void *context, const struct replayed_arc *arc);
	/* May be NULL. Once a callback has set it, the replay ends with no error of its own. */
	const bool *is_cancelled;
};

/*
 * Needs NEED_REPLAY. Reads the archives again, as far as they reached the first time, and passes on
 * the samples that are still in the profile's cells. All calls get the listener's context.
 */
struct error *profile_replay(struct profile *profile, const struct replay *replay);

#endif
