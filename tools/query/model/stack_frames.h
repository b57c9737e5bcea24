/* The functions that a stack shows, inlined ones included. */
#ifndef OPKIT_MODEL_STACK_FRAMES_H
#define OPKIT_MODEL_STACK_FRAMES_H

#include "tools/query/model/profile.h"

/* Which function a sample in inlined code is attributed to. */
enum attribution {
	TO_CONTAINER,
	TO_INLINED
};

/* The first of a location's frames that is shown; all later ones are too. */
static inline size_t location_innermost(const struct location *location,
					enum attribution attribution)
{
	return attribution == TO_INLINED ? 0 : location->frame_count - 1;
}

static inline struct symbol *location_symbol(const struct location *location,
					     enum attribution attribution)
{
	return attribution == TO_INLINED ? location->frames[0].symbol : location->symbol;
}

struct shown_frame {
	const struct location *location;
	uint32_t index; /* among its frames */
	uint32_t node;  /* that has the location */
};

static inline const struct frame *shown_frame_of(struct shown_frame shown)
{
	return &shown.location->frames[shown.index];
}

struct shown_frames {
	ARRAY_FIELDS(struct shown_frame);
};

static inline void shown_frames_deinit(struct shown_frames *frames)
{
	array_deinit(frames);
}

/* Appends the frames of the node's own location, innermost first. */
void stack_frames_add(struct shown_frames *frames, const struct profile *profile, uint32_t node,
		      enum attribution attribution);
/* Replaces the list with the frames from the node up to its root, innermost first. */
void stack_frames_list(struct shown_frames *frames, const struct profile *profile, uint32_t node,
		       enum attribution attribution);

#endif
