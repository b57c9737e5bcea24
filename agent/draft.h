/*
 * A growing array of bytes for code that runs in someone else's process. Running out of memory
 * only sets has_failed, so one check covers a whole record. A zeroed one is empty.
 */
#ifndef OPKIT_AGENT_DRAFT_H
#define OPKIT_AGENT_DRAFT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct draft {
	uint8_t *bytes;
	size_t size, capacity;
	bool has_failed;
};

void draft_deinit(struct draft *draft);

void draft_put_bytes(struct draft *draft, const void *bytes, size_t size);
void draft_put_draft(struct draft *draft, const struct draft *part);
/* With its NUL. */
void draft_put_string(struct draft *draft, const char *text);
void draft_put_u32(struct draft *draft, uint32_t value);
void draft_put_u64(struct draft *draft, uint64_t value);
void draft_put_varint(struct draft *draft, uint64_t value);

#endif
