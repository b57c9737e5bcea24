/* Which piece of generated code was at an address, and when. Addresses are reused. */
#ifndef OPKIT_JIT_CODE_INDEX_H
#define OPKIT_JIT_CODE_INDEX_H

#include "format/base/map.h"

enum {
	CODE_MAX_SIZE = 1 << 30,
	CODE_MAX_PIECES = 1 << 19,
};

struct code_file;

/* When an entry appeared in its file. */
struct code_window {
	uint64_t from_ns, until_ns;
	uint64_t previous_write_ns; /* the entry may have waited in a buffer since then */
};

struct code_piece {
	uint64_t addr;
	uint32_t size;
	uint32_t name_hash;
	uint64_t from_ns, until_ns;   /* from 0 if its file has no usable times */
	uint64_t record_at, lines_at; /* in its file; the second is 0 if there are none */
	struct code_window window;    /* only if it has no time */
	const char *name;             /* only from a perf map, which may be written anew */
	struct code_file *file;
	uint32_t older[2];           /* one more than the next piece of each of its buckets */
	uint32_t unwinding_distance; /* from that record to its own; 0 if there is none */
	bool is_announced_late, is_inherited;
	bool is_unordered; /* its place in the file does not show that it replaced earlier code */
	/* For the index's user. They start zeroed. */
	uint32_t segment_with_code;
	uint64_t image_offset;
};

struct piece_list {
	ARRAY_FIELDS(struct code_piece *);
};

/* It starts zeroed. */
struct code_index {
	ARRAY(struct code_piece) pieces;
	struct map newest_by_bucket, newest_by_addr;
	uint32_t levels; /* a bit for each size of bucket in use */
	bool is_unordered;
};

void code_index_deinit(struct code_index *index);

/* Pieces move when one is added. Its size is from 1 to CODE_MAX_SIZE. */
void code_index_add(struct code_index *index, struct code_piece piece);
/* The last one added that starts here, or NULL. */
struct code_piece *code_index_starting_at(const struct code_index *index, uint64_t addr);
/*
 * Adds the pieces that matter to the address from that time on, and perhaps some others. False if
 * there are too many to look at, and the oldest are left out.
 */
bool code_index_find(const struct code_index *index, uint64_t addr, uint64_t from_ns,
		     struct piece_list *ret);

struct code_step {
	uint64_t from_ns;
	struct code_piece *piece; /* NULL while nothing is known to be there */
};

struct code_history {
	ARRAY_FIELDS(struct code_step);
};

/*
 * Replaces the history with what held an address from first_ns to last_ns: of the pieces that were
 * there, the newest. The first step is at first_ns. The list is used up.
 */
void code_history_of(struct piece_list *pieces, uint64_t first_ns, uint64_t last_ns,
		     struct code_history *ret);

/* How long before its announcement a late piece is taken to have been there, if nothing else was.
 */
#define CODE_LATE_NS UINT64_C(1000000000)

#endif
