/*
 * A file in which a runtime lists its code, read while it grows. Only places and times are kept;
 * a jitdump's names, lines and code are read again for the pieces that turn out to have samples.
 */
#ifndef OPKIT_JIT_CODE_FILE_H
#define OPKIT_JIT_CODE_FILE_H

#include <time.h>

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/cursor.h"
#include "format/base/map.h"
#include "format/base/notes.h"
#include "format/jit/code_index.h"
#include "format/jit/line_bias.h"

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

/* Empty if the piece has none. It is valid until the file is next read. */
struct cursor jitdump_eh_frame(struct code_file *file, const struct code_piece *piece);

/* By its name, which is how a runtime announces one. */
bool path_is_jitdump(const char *path);

enum {
	/* Files are stamped by a clock that lags by up to a tick. */
	FILE_STAMP_LAG_NS = 10 * 1000 * 1000,
};

/* It is zeroed for a file that is read after the recording. */
struct code_clock {
	uint64_t (*read_ns)(clockid_t clock); /* the samples' clock, or the time of day */
	int64_t offset_ns;                    /* how far its writer's clock is ahead */
	uint64_t earliest_ns; /* if that is only a guess: an entry from before this refutes it */
};

/* Of a parent's file, only what came before the fork counts. The time is 0 for any other. */
struct code_fork {
	uint64_t time_ns;
	/* For entries without times: the ends of those that surely, and may, have come before. */
	uint64_t sure_size, size;
};

struct code_file {
	const struct code_format *format;
	int fd;
	char *name; /* for messages */
	struct notes *notes;
	struct code_clock clock;
	struct code_fork fork;
	struct code_index index;
	bool has_dropped_pieces;
	/* The user resets these: the earliest time that reading has touched, and whether it has
	 * found entries that may also name code which ran before they appeared. */
	uint64_t changed_from_ns;
	bool has_new_untimed;

	/* For entries without times. */
	bool has_untimed;
	bool is_buffered;   /* its entries are known to appear later than their code */
	uint64_t looked_ns; /* it had no more than `size` then; the user may set it at first */
	uint64_t written_ns, written_unix_ns;
	uint64_t unordered_size; /* of the entries that were there when it was first read */
	struct code_window appearing;

	/* The rest is for the formats. */
	uint64_t size, read_up_to;
	bool is_abandoned;
	uint32_t unusable_entries;
	uint64_t flags, pending_lines_at, pending_lines_addr;
	uint64_t pending_unwinding_at;
	bool is_from_v8, has_unwinding;
	struct line_bias line_bias;
	struct interner names;
	struct buffer window, last_line;
	uint64_t window_at;
};

/* Takes over the descriptor. Warnings go to the notes. */
struct code_file *code_file_create(const struct code_format *format, int fd, const char *name,
				   struct notes *notes);
/* For a child that is forked at this time. NULL if there is no descriptor to be had. */
struct code_file *code_file_inherit(struct code_file *file, uint64_t fork_ns);
void code_file_destroy(struct code_file *file);

/* Reads what has been added. `is_last` says that its writer has gone. */
void code_file_update(struct code_file *file, uint64_t now_ns, bool is_last);

/* Whether its entries have no times, so that it should be updated often. */
bool code_file_wants_polling(const struct code_file *file);
/* From now on, and for those read so far, entries without times are taken to appear late. */
void code_file_mark_buffered(struct code_file *file);

/* NULL if there is no line for this offset in the piece. */
const struct opa_scopes *code_description_scopes(const struct code_description *description,
						 uint64_t offset);

/* For the formats. The bytes, fewer at the end of the file, are valid until the next call. */
struct cursor code_file_bytes(struct code_file *file, uint64_t offset, size_t size);
void code_file_add(struct code_file *file, struct code_piece piece, const char *name,
		   size_t name_size);
void code_file_drop_pieces(struct code_file *file);
void code_file_end(struct code_file *file, struct code_piece *piece, uint64_t time_ns);
/* Remarks on an entry that cannot be used, unless `flaw` is NULL. Too many end the reading. */
void code_file_skip(struct code_file *file, const char *flaw);
void code_file_abandon(struct code_file *file, const char *flaw);

#endif
