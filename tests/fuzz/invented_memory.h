/* Stands in for another process: the linker sends reads of its memory, and of the clock, here. */
#ifndef OPKIT_FUZZ_INVENTED_MEMORY_H
#define OPKIT_FUZZ_INVENTED_MEMORY_H

#include <time.h>

#include "format/archive/types.h"
#include "record/os/remote.h"

enum {
	BASE = 0x1000000
};

extern struct invented_memory {
	uint8_t *bytes; /* from BASE on */
	size_t size;
	bool is_gone;
	uint64_t now_ns;
} invented;

size_t __wrap_remote_read_some(struct remote *remote, uint64_t addr, void *bytes, size_t size);
bool __wrap_remote_gather(struct remote *remote, const struct remote_piece *pieces, size_t count,
			  void *bytes);
uint64_t __wrap_host_time_ns(clockid_t clock);

/* The archive's reader would refuse a frame that fails this. */
void check_frame(const struct opa_frame *frame);

#endif
