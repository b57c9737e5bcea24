#include "tools/query/model/stack_frames.h"

#include "format/archive/types.h"

void stack_frames_add(struct shown_frames *frames, const struct profile *profile, uint32_t node,
		      enum attribution attribution)
{
	const struct location *location = profile->nodes.items[node].location;
	for (size_t i = location_innermost(location, attribution); i < location->frame_count; i++)
		array_push(frames, (struct shown_frame){location, (uint32_t)i, node});
}

void stack_frames_list(struct shown_frames *frames, const struct profile *profile, uint32_t node,
		       enum attribution attribution)
{
	frames->count = 0;
	for (; node >= OPA_UNWIND_COUNT; node = profile->nodes.items[node].parent)
		stack_frames_add(frames, profile, node, attribution);
}
