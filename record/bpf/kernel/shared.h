/* What the BPF programs and the recorder both know. */
#ifndef OPKIT_BPF_KERNEL_SHARED_H
#define OPKIT_BPF_KERNEL_SHARED_H

#include <stdbool.h>
#include <stdint.h>

enum {
	DEEPEST_STACK = 1 << 20,
	PIECE_PAGE = 4096,
	/* A piece is gathered in a value of a per-CPU map, which is at most 32 KB. */
	PIECE_PAGES = 7,
	PID_LIMIT = 1 << 22,
	KERNEL_NAME_SIZE = 256,
};

/* Fixed before loading, so that the verifier sees only the code that can run. */
struct program_settings {
	uint32_t pid_namespace; /* the recorder's inode, or 0 for the initial namespace */
	uint32_t event_count;
	uint32_t thread_size; /* of a kernel stack; only needed before Linux 5.15 */
	uint32_t copies_stacks;
};

/* An event that writes no records has no use for wakeup_events, so that holds its tag. */
enum event_tag {
	TAG_EVENT_NUMBER = 0xff,
	TAG_RESTS_FOR_SHORT_TASKS = 1
				    << 8, /* its samples are dropped while the next kind's count */
	TAG_FOR_SHORT_TASKS = 1 << 9,     /* it samples a whole CPU, of which members are kept */
	TAG_NEEDS_SOURCE = 1 << 10,
};

/* Mapped by both sides. */
struct program_state {
	uint64_t has_short_tasks;
	uint64_t has_pythons, python_salt; /* see python_walk.h */
	uint64_t has_gos, has_jvms;
	/* A bit for each process in the target. It stays set until the pid is used again. */
	uint64_t members[PID_LIMIT / 64];
};

enum piece_flag {
	PIECE_IS_FIRST = 1 << 0,
	PIECE_IS_LAST = 1 << 1,
	PIECE_IS_THROTTLED = 1 << 2,
	PIECE_IS_BY_CPU = 1 << 3,
};

/* The start of a sample's raw data. A runtime's bytes follow, then the stack's, less some pages. */
struct piece_header {
	uint64_t weight, source;
	uint64_t stack_pointer;
	uint32_t offset; /* from that */
	uint16_t size, flags;
	uint16_t runtime_size;
};

/* The question and the answer of the program that names a kernel address. */
struct kernel_name {
	uint64_t addr;
	char text[KERNEL_NAME_SIZE];
};

#endif
