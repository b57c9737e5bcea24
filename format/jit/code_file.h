/*
 * A file in which a runtime lists its code, read while it grows. Only places and times are kept;
 * names, lines and code are read again for the pieces that turn out to have samples.
 */
#ifndef OPKIT_JIT_CODE_FILE_H
#define OPKIT_JIT_CODE_FILE_H

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/cursor.h"
#include "format/base/notes.h"
#include "format/jit/code_index.h"

struct line_range {
	uint64_t start; /* in the piece; it ends where the next starts */
	const struct opa_scopes *scopes;
};

/* All that it points to is in the arena that it was read into. */
struct code_description {
	const char *name;
	const void *code; /* NULL if the file does not have it */
	const struct line_range *ranges;
	size_t range_count;
};

struct code_format {
	void (*read_on)(struct code_file *file, uint64_t now_ns);
	bool (*describe)(struct code_file *file, const struct code_piece *piece,
			 struct arena *arena, struct code_description *ret);
};

extern const struct code_format jitdump_format, perf_map_format;

struct code_file {
	const struct code_format *format;
	int fd;
	char *name; /* for messages */
	struct notes *notes;
	struct code_index index;
	uint64_t changed_from_ns; /* the earliest time that reading has touched; the user resets it
				   */
	/* Of a parent's file, only what came before the fork counts. The time is 0 for any other.
	 */
	uint64_t fork_ns, size_at_fork;

	/* The rest is for the formats. */
	uint64_t size, read_up_to;
	bool is_abandoned;
	uint32_t unusable_entries;
	uint64_t flags, line_bias, pending_lines_at, pending_lines_addr;
	struct buffer window, last_line;
	uint64_t window_at;
};

/* Takes over the descriptor. Warnings go to the notes. */
struct code_file *code_file_create(const struct code_format *format, int fd, const char *name,
				   struct notes *notes);
/* For a child that is forked at this time. NULL if there is no descriptor to be had. */
struct code_file *code_file_inherit(const struct code_file *file, uint64_t fork_ns);
void code_file_destroy(struct code_file *file);

/* Reads what has been added. `is_last` says that its writer has gone. */
void code_file_update(struct code_file *file, uint64_t now_ns, bool is_last);

/* NULL if there is no line for this offset in the piece. */
const struct opa_scopes *code_description_scopes(const struct code_description *description,
						 uint64_t offset);

/* For the formats. The bytes, fewer at the end of the file, are valid until the next call. */
struct cursor code_file_bytes(struct code_file *file, uint64_t offset, size_t size);
void code_file_add(struct code_file *file, struct code_piece piece, const char *name,
		   size_t name_size);
void code_file_end(struct code_file *file, struct code_piece *piece, uint64_t time_ns);
/* Remarks on an entry that cannot be used, unless `flaw` is NULL. Too many end the reading. */
void code_file_skip(struct code_file *file, const char *flaw);
void code_file_abandon(struct code_file *file, const char *flaw);

#endif
