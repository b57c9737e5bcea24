#include "agent/live_code.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static int compare(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int compare_addrs(const void *a, const void *b)
{
	const struct live_load *left = a, *right = b;
	return compare(left->range.addr, right->range.addr);
}

/* Live loads never overlap, so they are in order by this too. */
static int compare_ranges(const void *a, const void *b)
{
	const struct live_load *left = a, *right = b;
	bool overlap = left->range.addr - right->range.addr < right->range.size ||
		       right->range.addr - left->range.addr < left->range.size;
	return overlap ? 0 : compare_addrs(a, b);
}

static int compare_code(const void *a, const void *b)
{
	const struct live_load *left = a, *right = b;
	return compare((uintptr_t)left->code, (uintptr_t)right->code);
}

static struct live_load *load_in(struct live_load *const *node)
{
	return node ? *node : NULL;
}

struct live_load *live_code_starting_at(const struct live_code *live, uint64_t addr)
{
	struct live_load key = {.range.addr = addr};
	return load_in(tfind(&key, &live->by_addr, compare_addrs));
}

struct live_load *live_code_holding(const struct live_code *live, uint64_t addr)
{
	struct live_load key = {.range.addr = addr};
	return load_in(tfind(&key, &live->by_addr, compare_ranges));
}

struct live_load *live_code_copied_from(const struct live_code *live, const void *code)
{
	struct live_load key = {.code = code};
	return load_in(tfind(&key, &live->by_code, compare_code));
}

struct live_load *live_code_add(struct live_code *live, const char *name, struct code_span range,
				const void *code)
{
	size_t name_size = strlen(name) + 1;
	struct live_load *load = calloc(1, sizeof(*load) + name_size);
	if (!load)
		return NULL;
	load->range = range;
	load->code = code;
	memcpy(load->name, name, name_size);
	if (!tsearch(load, &live->by_addr, compare_addrs)) {
		free(load);
		return NULL;
	}
	struct live_load **node = tsearch(load, &live->by_code, compare_code);
	if (!node) {
		live_code_end(live, range.addr);
		return NULL;
	}
	*node = load;
	return load;
}

static void forget_record(struct live_code *live, struct live_record *record)
{
	if (!record->size)
		return;
	TAILQ_REMOVE(&live->records, record, link);
	live->record_bytes -= record->size;
}

void live_code_end(struct live_code *live, uint64_t addr)
{
	struct live_load *load = live_code_starting_at(live, addr);
	if (!load)
		return;
	tdelete(load, &live->by_addr, compare_addrs);
	if (live_code_copied_from(live, load->code) == load)
		tdelete(load, &live->by_code, compare_code);
	forget_record(live, &load->load);
	forget_record(live, &load->scopes);
	free(load);
}

void live_code_end_overlapping(struct live_code *live, struct code_span range)
{
	const struct live_load key = {.range = range};
	for (const struct live_load *load;
	     (load = load_in(tfind(&key, &live->by_addr, compare_ranges)));)
		live_code_end(live, load->range.addr);
}

void live_code_place(struct live_code *live, struct live_record *record, size_t file_offset,
		     size_t size)
{
	forget_record(live, record);
	record->file_offset = file_offset;
	record->size = size;
	TAILQ_INSERT_TAIL(&live->records, record, link);
	live->record_bytes += size;
}
