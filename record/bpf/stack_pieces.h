/* Joins the pieces in which the BPF program writes a sample. */
#ifndef OPKIT_BPF_STACK_PIECES_H
#define OPKIT_BPF_STACK_PIECES_H

#include "format/base/buffer.h"
#include "record/bpf/kernel/shared.h"
#include "record/stream/perf_record.h"

/* For one ring. It starts zeroed. */
struct stack_pieces {
	struct piece_header header; /* of the latest */
	struct buffer stack, runtime_data;
	bool is_open;
};

void stack_pieces_deinit(struct stack_pieces *pieces);

/* True for a sample's last piece, which then is the sample. Its stack lasts until the next call. */
bool stack_pieces_join(struct stack_pieces *pieces, struct perf_sample *sample);

#endif
