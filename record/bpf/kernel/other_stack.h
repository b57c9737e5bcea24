/* A part of sampling.bpf.c: adds frames that are not on the sampled stack to a runtime's data. */
#ifndef OPKIT_BPF_KERNEL_OTHER_STACK_H
#define OPKIT_BPF_KERNEL_OTHER_STACK_H

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "record/bpf/kernel/piece.h"
#include "record/bpf/kernel/shared.h"

enum {
	DEEPEST_OTHER_STACK = 256 << 10
};

/* Returns how many bytes it has added. */
uint32_t put_other_page(struct bpf_perf_event_data *context, uint64_t addr, uint64_t end);
__noinline uint32_t put_other_page(struct bpf_perf_event_data *context, uint64_t addr, uint64_t end)
{
	struct piece *piece = entry_of(&pieces, 0);
	if (!piece || addr >= end ||
	    (piece->header.runtime_size > (PIECE_PAGES - 1) * PIECE_PAGE &&
	     !write_piece(context, piece)))
		return 0;
	uint64_t filled = piece->header.runtime_size, size = PIECE_PAGE - addr % PIECE_PAGE;
	if (size > end - addr)
		size = end - addr;
	barrier_var(filled);
	barrier_var(size);
	if (filled > (PIECE_PAGES - 1) * PIECE_PAGE || size > PIECE_PAGE ||
	    !read_user(piece->bytes + filled, (uint32_t)size, addr))
		return 0;
	piece->header.runtime_size = (uint16_t)(filled + size);
	return (uint32_t)size;
}

/* Adds the address, the remark, and as much from there on as can be read. */
int put_other_stack(struct bpf_perf_event_data *context, uint64_t addr, uint64_t end,
		    uint64_t remark);
__noinline int put_other_stack(struct bpf_perf_event_data *context, uint64_t addr, uint64_t end,
			       uint64_t remark)
{
	struct piece *piece = entry_of(&pieces, 0);
	if (!piece || piece->has_failed ||
	    (piece->header.runtime_size > (PIECE_PAGES - 1) * PIECE_PAGE &&
	     !write_piece(context, piece)))
		return 0;
	uint64_t filled = piece->header.runtime_size;
	barrier_var(filled);
	if (filled > (PIECE_PAGES - 1) * PIECE_PAGE)
		return 0;
	uint64_t *words = (uint64_t *)(piece->bytes + filled);
	words[0] = addr;
	words[1] = remark;
	piece->header.runtime_size = (uint16_t)(filled + 2 * sizeof(*words));
	for (int page = 0; page < DEEPEST_OTHER_STACK / PIECE_PAGE; page++) {
		uint32_t size = put_other_page(context, addr, end);
		if (!size)
			break;
		addr += size;
	}
	return 0;
}

#endif
