/* Goes through a profile's samples one by one, for what needs their times, threads or hosts. */
#ifndef OPKIT_LOAD_REPLAY_H
#define OPKIT_LOAD_REPLAY_H

#include "format/archive/reader.h"
#include "format/archive/types.h"
#include "tools/query/model/imported_arcs.h"
#include "tools/query/model/profile.h"

/* Where the receiver keeps what it has made of a task. It goes with the task's segment. */
struct task_memo {
	void **block;
	struct arena *arena;
};

/* Zeroed at a task's first sample. Always ask for the same size. */
static inline void *task_memo_get(struct task_memo memo, size_t size)
{
	if (!*memo.block)
		*memo.block = arena_zeroed(memo.arena, size);
	return *memo.block;
}

/* The stored things are as in the archive, not fit to print, and valid during the call. */
struct replayed_sample {
	const struct opa_recording *recording;
	const struct opa_sample *stored;
	struct task_memo memo;
	struct event *event;
	struct image *application;
	uint32_t node; /* of the profile; its location is the leaf */
};

/* All calls get the listener's context. */
struct replay {
	void (*on_sample)(void *context, const struct replayed_sample *sample);
	/* It gets the recordings of selected hosts, and the readings of selected processes. */
	struct opa_listener listener;
	/* May be NULL. What the listener was shown lives until now.
	 */
	void (*on_archive_end)(void *context);
	/* May be NULL. Needs NEED_ARCS. The sample has no node; see imported_arcs.h. */
	void (*on_arc)(void *context, const struct replayed_sample *sample,
		       const struct imported_arc *arc);
	/* May be NULL. Once a callback has set it, the replay ends with no error of its own. */
	const bool *is_cancelled;
};

#endif
