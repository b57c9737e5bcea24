/* Reads where a thread is blocked, without stopping or waking it. */
#ifndef OPKIT_OS_BLOCKED_THREAD_H
#define OPKIT_OS_BLOCKED_THREAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum thread_file {
	THREAD_SYSCALL,
	THREAD_STACK,
	THREAD_SCHEDSTAT,
	THREAD_FILE_COUNT,
};

/* Set the first two members, and zero the rest. */
struct thread_files {
	uint32_t pid, tid;
	int fds[THREAD_FILE_COUNT]; /* each opened when first needed; 0 until then */
};

void thread_files_close(struct thread_files *files);

enum thread_finding {
	THREAD_IS_BLOCKED,
	THREAD_IS_AWAKE,
	THREAD_IS_UNREADABLE,
	THREAD_IS_GONE,
};

/* Both results are 0 for a thread that lives in the kernel. */
enum thread_finding thread_read_position(struct thread_files *files, uint64_t *sp_ret,
					 uint64_t *pc_ret);
/* It takes root. False if there is none. */
bool thread_read_kernel_trace(struct thread_files *files, char *text, size_t size);
/* How long it has waited in run queues since its birth. False if the kernel does not say. */
bool thread_read_delay(struct thread_files *files, uint64_t *ret);
/* Returns how much there was before unreadable memory. */
size_t thread_read_memory(const struct thread_files *files, uint64_t addr, void *bytes,
			  size_t size);

#endif
