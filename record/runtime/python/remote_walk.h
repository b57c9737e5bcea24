/* Copies a thread's chain of frames from outside, in the form that the BPF program gives it. */
#ifndef OPKIT_PYTHON_REMOTE_WALK_H
#define OPKIT_PYTHON_REMOTE_WALK_H

#include "format/base/buffer.h"
#include "format/base/map.h"
#include "record/runtime/python/remote_code.h"

/* Maps the ids of the threads that are in Python code, as the process sees them, to their states.
 */
void python_list_threads(const struct python_reader *reader, struct map *ret);

enum python_reading {
	PYTHON_READ,
	PYTHON_NOT_IN_CODE, /* or the state is no longer that thread's */
	PYTHON_TORN,
};

/* Appends the chain. That of a running thread has no loops, as it fits no native stack. */
enum python_reading python_read_chain(const struct python_reader *reader, uint64_t state,
				      uint32_t id, bool is_running, struct buffer *ret);

#endif
