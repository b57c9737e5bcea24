/* A virtual thread's outer frames, which stay on the heap from a yield until it returns to them. */
#ifndef OPKIT_HOTSPOT_CHUNKS_H
#define OPKIT_HOTSPOT_CHUNKS_H

#include "format/base/cursor.h"
#include "record/runtime/hotspot/jvm.h"
#include "record/runtime/hotspot/step.h"
#include "record/unwind/unwind.h"

/*
 * Appends the frames of a copy as in java.h, and gives the carrier's position beyond them. On
 * failure, it leaves the list as it was.
 */
bool chunks_walk(struct jvm *jvm, struct cursor copy, struct frame_list *frames,
		 struct position *carrier_ret);

#endif
