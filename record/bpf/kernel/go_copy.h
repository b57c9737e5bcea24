/* A part of sampling.bpf.c: copies the stack that a Go thread has switched away from. */
#ifndef OPKIT_BPF_KERNEL_GO_COPY_H
#define OPKIT_BPF_KERNEL_GO_COPY_H

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "record/bpf/kernel/other_stack.h"
#include "record/bpf/kernel/piece.h"
#include "record/bpf/kernel/shared.h"
#include "record/unwind/go_stacks.h"

enum {
	/* Where the stack pointer is not known, or the stack is mostly C's. */
	GO_SHALLOW_COPY = 32 << 10,
};

/* The start of a g, which Go's assembler and linker fix. */
struct goroutine {
	uint64_t low, high, guards[2], panic, defer, m, saved_sp, saved_pc;
};

PROCESS_MAP(gos, struct go_process);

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
	    !read_user(&user, sizeof(user),
		       read_word(thread_pointer + (uint64_t)process->g_in_tls)) ||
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
	return put_other_stack(context, start, end, pc);
}

#endif
