/* A part of sampling.bpf.c: copies a virtual thread's frames from the heap, as java.h describes. */
#ifndef OPKIT_BPF_KERNEL_JAVA_COPY_H
#define OPKIT_BPF_KERNEL_JAVA_COPY_H

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "record/bpf/kernel/java.h"
#include "record/bpf/kernel/other_stack.h"
#include "record/bpf/kernel/piece.h"

enum {
	JAVA_CACHED_THREADS = 1024,
	JAVA_MOST_CHUNKS = 16,
	JAVA_CONTINUATION_IN_ENTRY = 16,
};

struct java_threads {
	uint64_t by_tid[JAVA_CACHED_THREADS];
};

MAP(java_threads, BPF_MAP_TYPE_ARRAY, struct java_threads, 0);
PROCESS_MAP(jvms, struct java_process);

static bool runs_on(const struct java_process *process, uint64_t thread, uint64_t sp)
{
	uint64_t size = read_word(thread + process->stack_size);
	return size <= UINT32_MAX && read_word(thread + process->stack_base) - sp < size;
}

/* Returns the next chunk. */
uint64_t java_put_chunk(struct bpf_perf_event_data *context, uint32_t pid, uint64_t chunk);
__noinline uint64_t java_put_chunk(struct bpf_perf_event_data *context, uint32_t pid,
				   uint64_t chunk)
{
	const struct java_process *process = entry_of(&jvms, pid);
	if (!process)
		return 0;
	uint32_t sp = (uint32_t)read_word(chunk + process->sp);
	uint32_t bottom =
		(uint32_t)read_word(chunk + process->bottom) -
		(process->arguments ? (uint32_t)read_word(chunk + process->arguments) : 0);
	uint64_t start = chunk + process->frames + 8ULL * sp - JAVA_CHUNK_MARGIN;
	uint64_t end = chunk + process->frames + 8ULL * bottom;
	if (sp < bottom)
		put_other_stack(context, start, end, end - start);
	return java_reference(process, read_word(chunk + process->parent));
}

/* Java code keeps its JavaThread in a register, which native code may have another use for. */
int java_put_chunks(struct bpf_perf_event_data *context, uint32_t pid, uint32_t tid,
		    uint64_t thread, uint64_t sp);
__noinline int java_put_chunks(struct bpf_perf_event_data *context, uint32_t pid, uint32_t tid,
			       uint64_t thread, uint64_t sp)
{
	const struct java_process *process = entry_of(&jvms, pid);
	struct java_threads *threads = entry_of(&java_threads, 0);
	if (!process || !threads)
		return 0;
	uint64_t *cached = &threads->by_tid[tid % JAVA_CACHED_THREADS];
	if (!runs_on(process, *cached, sp)) {
		if (!runs_on(process, thread, sp))
			return 0;
		*cached = thread;
	}
	uint64_t entry = read_word(*cached + process->entry);
	uint64_t continuation = entry ? read_word(entry + JAVA_CONTINUATION_IN_ENTRY) : 0;
	uint64_t chunk =
		continuation ? java_reference(process, read_word(continuation + process->tail)) : 0;
	if (!chunk)
		return 0;
	for (int count = 0; count < JAVA_MOST_CHUNKS && chunk; count++)
		chunk = java_put_chunk(context, pid, chunk);
	return chunk ? 0 : put_other_stack(context, entry, entry, 0);
}

#endif
