/* The loads that have not ended, and where their records lie in the log. */
#ifndef OPKIT_AGENT_LIVE_CODE_H
#define OPKIT_AGENT_LIVE_CODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

struct code_span {
	uint64_t addr;
	uint32_t size;
};

struct live_record {
	TAILQ_ENTRY(live_record) link;
	size_t file_offset;
	size_t size; /* 0 until it is placed */
};

struct live_load {
	struct code_span range;
	const void *code; /* where the bytes were taken from; only compared */
	struct live_record load, scopes;
	char name[];
};

struct live_code {
	TAILQ_HEAD(live_records, live_record) records; /* in the order of the file */
	size_t record_bytes;
	void *by_addr, *by_code;
};

#define LIVE_CODE_INITIALIZER(self)                               \
	{                                                         \
		.records = TAILQ_HEAD_INITIALIZER((self).records) \
	}

/* No live load may overlap it. NULL if memory runs out. */
struct live_load *live_code_add(struct live_code *live, const char *name, struct code_span range,
				const void *code);
void live_code_end(struct live_code *live, uint64_t addr);
void live_code_end_overlapping(struct live_code *live, struct code_span range);

/* Notes that a load's record is the last in the file. It replaces an earlier one of its kind. */
void live_code_place(struct live_code *live, struct live_record *record, size_t file_offset,
		     size_t size);

/* NULL if there is none. A result lives until its load ends. */
struct live_load *live_code_starting_at(const struct live_code *live, uint64_t addr);
struct live_load *live_code_holding(const struct live_code *live, uint64_t addr);
/* The latest, as a compiler may use one buffer for all its code. */
struct live_load *live_code_copied_from(const struct live_code *live, const void *code);

#endif
