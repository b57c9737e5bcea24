/*
 * Reads the stacks of blocked threads. At each tick it takes only those whose present wait it has
 * not read, so its cost does not follow the rate of switches, and an idle thread is read once.
 */
#ifndef OPKIT_CAPTURE_WAIT_POLLER_H
#define OPKIT_CAPTURE_WAIT_POLLER_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "format/base/buffer.h"
#include "format/base/map.h"
#include "record/capture/target.h"
#include "record/stream/source.h"
#include "record/unwind/stack_tops.h"

struct wait_poller_settings {
	const struct target *target;
	const struct stack_tops *tops; /* NULL if stacks are not copied */
	uint64_t interval_ns;
	bool reads_kernel;
	/* Optional: appends what an interpreter keeps of the thread's frames. */
	void (*read_runtime)(void *context, uint32_t pid, uint32_t tid, struct buffer *ret);
	void *context;
};

struct wait_poller {
	struct wait_poller_settings settings;
	atomic_bool should_list; /* the target's threads, once their switches are recorded */

	struct map thread_by_tid;
	LIST_HEAD(, polled_thread) threads;
	TAILQ_HEAD(, polled_thread) unread; /* in the order in which they blocked */
	size_t threads_with_files;
	size_t left_in_tick; /* of the unread */
	uint64_t tick_ns, next_tick_ns;
	uint64_t interval_ns; /* as it has turned out lately */
	uint64_t last_switch_ns, listed_ns;
	int64_t credit_ns; /* for reading */
	unsigned seed;
	uint8_t *stack;
	struct buffer runtime_data;
};

/* It must not move. A zeroed one may be deinitialised too. */
void wait_poller_init(struct wait_poller *poller, struct wait_poller_settings settings);
void wait_poller_deinit(struct wait_poller *poller);

/* A supplement, which adds waits and what it finds in their place. */
struct source wait_poller_source(struct wait_poller *poller);

#endif
