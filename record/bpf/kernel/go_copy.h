/* A part of sampling.bpf.c: copies the stack that a Go thread has switched away from. */
#ifndef OPKIT_BPF_KERNEL_GO_COPY_H
#define OPKIT_BPF_KERNEL_GO_COPY_H

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "record/bpf/kernel/piece.h"
#include "record/bpf/kernel/shared.h"
#include "record/unwind/go_stacks.h"

enum {
	GO_DEEPEST_COPY = 256 << 10,
	/* Where the stack pointer is not known, or the stack is mostly C's. */
	GO_SHALLOW_COPY = 32 << 10,
};

/* The start of a g, which Go's assembler and linker fix. */
struct goroutine {
	uint64_t low, high, guards[2], panic, defer, m, saved_sp, saved_pc;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, GO_MAX_PROCESSES);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct go_process));
} gos SEC(".maps");

/* Returns how many bytes it has added. */
uint32_t go_put_page(struct bpf_perf_event_data *context, uint64_t addr, uint64_t end);
__noinline uint32_t go_put_page(struct bpf_perf_event_data *context, uint64_t addr, uint64_t end)
{
	struct piece *piece = entry_of(&pieces, 0);
	if (!piece || addr >= end ||
	    (piece->header.runtime_size > (PIECE_PAGES - 1) * PIECE_PAGE && !write_piece(context, piece)))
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

int go_put_stack(struct bpf_perf_event_data *context, uint64_t addr, uint64_t end, uint64_t pc);
__noinline int go_put_stack(struct bpf_perf_event_data *context, uint64_t addr, uint64_t end,
			    uint64_t pc)
{
	struct piece *piece = entry_of(&pieces, 0);
	if (!piece || piece->header.runtime_size)
		return 0;
	*(struct go_other_stack *)piece->bytes = (struct go_other_stack){addr, pc};
	piece->header.runtime_size = sizeof(struct go_other_stack);
	for (int page = 0; page < GO_DEEPEST_COPY / PIECE_PAGE; page++) {
		uint32_t size = go_put_page(context, addr, end);
		if (!size)
			break;
		addr += size;
	}
	return 0;
}

static bool holds(const struct goroutine *g, uint64_t addr)
{
	return g->low <= addr && addr < g->high;
}

int go_put_other_stack(struct bpf_perf_event_data *context, uint32_t pid, uint64_t thread_pointer,
		       uint64_t sp);
__noinline int go_put_other_stack(struct bpf_perf_event_data *context, uint32_t pid,
				  uint64_t thread_pointer, uint64_t sp)
{
	const struct go_process *process = entry_of(&gos, pid);
	struct goroutine system, user;
	if (!process ||
	    !read_user(&user, sizeof(user), read_word(thread_pointer + (uint64_t)process->g_in_tls)) ||
	    !read_user(&system, sizeof(system), read_word(user.m)))
		return 0;
	/* A failed read leaves zeros. */
	bool has_user = read_user(&user, sizeof(user), read_word(user.m + process->curg_offset));
	uint64_t start = 0, end = 0, pc = 0;
	if (holds(&user, sp)) {
		/* A call from C leaves the system stack's earlier end at its present one. */
		if (read_word(system.saved_sp) - system.saved_sp - 1 >= DEEPEST_STACK)
			return 0;
		start = system.saved_sp;
		end = start + GO_SHALLOW_COPY;
	} else if (holds(&system, sp)) {
		if (holds(&user, user.saved_sp)) {
			start = user.saved_sp;
			end = user.high;
			pc = user.saved_pc;
		}
	} else {
		/* A signal's handler has a stack of its own. */
		start = has_user ? user.low : system.low;
		end = has_user ? user.high : system.high + PIECE_PAGE;
		start = end - start > GO_SHALLOW_COPY ? end - GO_SHALLOW_COPY : start;
	}
	return go_put_stack(context, start, end, pc);
}

#endif
