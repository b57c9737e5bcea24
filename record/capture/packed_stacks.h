/* Compresses deep stacks that have to wait. At 1 kHz they can come at a gigabyte a second. */
#ifndef OPKIT_CAPTURE_PACKED_STACKS_H
#define OPKIT_CAPTURE_PACKED_STACKS_H

#include <zstd.h>

#include "format/base/buffer.h"
#include "record/stream/perf_record.h"

/* It starts zeroed. */
struct stack_packer {
	ZSTD_CCtx *context;
	struct buffer bytes;
};

void stack_packer_deinit(struct stack_packer *packer);

/* Each returns the same record, or frees it and returns another. Only samples change. */
struct perf_record *stack_pack(struct stack_packer *packer, struct perf_record *record);
struct perf_record *stack_unpack(struct perf_record *record);

#endif
