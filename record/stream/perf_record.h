/* The kernel's records, decoded into the one form that the pipeline takes from any source. */
#ifndef OPKIT_STREAM_PERF_RECORD_H
#define OPKIT_STREAM_PERF_RECORD_H

#include <linux/perf_event.h>

#include "format/archive/types.h"
#include "format/base/array.h"
#include "format/base/cursor.h"
#include "format/base/identity.h"

/* PERF_FORMAT_LOST, which is newer than some systems' headers. */
enum {
	PERF_READ_LOST = 1 << 4
};

enum perf_record_kind {
	RECORDED_SAMPLE,
	RECORDED_MAPPING,
	RECORDED_NAME,
	RECORDED_FORK,
	RECORDED_EXIT,
	RECORDED_LOSS,
	RECORDED_KERNEL_CODE,
	RECORDED_SWITCH,
	RECORDED_WAIT, /* a blocked thread's stack, in the form of a sample */
};

/* All the registers that a wait has, in their order. */
enum {
	WAIT_SP,
	WAIT_PC,
	WAIT_REGISTERS
};

enum switch_kind {
	SWITCHED_IN,
	SWITCHED_TO_WAIT,
	SWITCHED_BY_FORCE,
	/* The rest is what an attempt to read a wait has found. */
	FOUND_AWAKE,
	FOUND_UNREADABLE,
	FOUND_GONE,
};

struct perf_sample {
	uint64_t ip;
	uint64_t weight;
	uint64_t source; /* the id of the event that it was inherited from, if that was asked for */
	bool is_fast;    /* it stands for several samples of a ring's fast event */
	bool is_by_cpu;  /* it is from an event that samples whole CPUs for short tasks */
	bool is_packed;  /* its stack is compressed, as it may be only inside the drain */
	bool is_runtime_late; /* the runtime's data is of a moment after the sample */
	bool in_kernel;
	bool omits_user_stack; /* the chain was not meant to hold it, and nothing else does */
	uint16_t chain_limit;  /* 0 for the kernel's default */
	struct cursor counts;  /* in the layout of read_format; empty in a copy */
	struct cursor raw;     /* likewise */
	const uint64_t *chain; /* the kernel's own walk, with its PERF_CONTEXT_* markers */
	size_t chain_length;
	uint64_t register_abi;
	const uint64_t *registers; /* one for each bit of the layout's mask */
	size_t register_count;
	const uint8_t *stack; /* from the user stack pointer up */
	size_t stack_size;
	/* What was copied of an interpreter's own frames, which only its runtime understands. */
	const uint8_t *runtime_data;
	size_t runtime_size;
	/* Of a wait. Its time is the end of the reading. */
	uint64_t read_from_ns;
	const char *kernel_trace; /* as /proc has it; NULL if there is none */
};

/* The kernel adds it to the path of a file that has lost its name. */
#define DELETED_SUFFIX " (deleted)"

struct perf_mapping {
	uint64_t start, size, file_offset;
	struct identity build_id; /* or, if the kernel could not read one, the next two */
	uint64_t device, inode;
	uint32_t generation; /* of the inode; 0 if unknown */
	const char *path;
	int pinned_fd; /* if positive: what the path led to when the record arrived */
};

static inline bool perf_mapping_is_wide(const struct perf_mapping *mapping)
{
	return mapping->start > UINT32_MAX;
}

struct perf_record {
	enum perf_record_kind kind;
	uint32_t pid, tid;
	int32_t cpu;
	uint32_t event;
	uint64_t time_ns;
	union {
		struct perf_sample sample;
		struct perf_mapping mapping;
		struct {
			const char *text;
			bool by_exec;
		} name;
		struct {
			uint32_t pid, tid;
		} parent;
		struct {
			enum opa_loss kind;
			uint64_t count;
			uint64_t until_ns; /* if later than the record, it is spread up to then */
		} loss;
		struct {
			const char *name;
			uint64_t addr, size;
			bool is_gone;
		} kernel_code;
		struct {
			enum switch_kind kind;
			uint64_t poll_interval_ns; /* at which waits were read then */
			/* Time in run queues since the thread's last record that has any. */
			uint64_t delay_ns;
		} context_switch;
	};
};

struct record_list {
	ARRAY_FIELDS(struct perf_record *);
};

/* Records are in the byte order of the kernel that wrote them. */
static inline uint64_t perf_take_u64(struct cursor *c)
{
	return htole64(cursor_u64(c));
}

static inline uint32_t perf_take_u32(struct cursor *c)
{
	return htole32(cursor_u32(c));
}

struct perf_count {
	uint64_t value, id;
};

/* Takes the next of a sample's counts. */
struct perf_count perf_take_count(struct cursor *counts, uint64_t read_format, bool is_first);

/*
 * `attr` describes the event that wrote the record. False for a record that is malformed or of no
 * use to us. The result points into the 8-byte aligned input.
 */
bool perf_record_decode(const struct perf_event_attr *attr, const struct perf_event_header *header,
			struct perf_record *ret);

/* One block with all that the record points to, which the caller frees. */
struct perf_record *perf_record_copy(const struct perf_record *record);
size_t perf_record_size(const struct perf_record *record);

#endif
