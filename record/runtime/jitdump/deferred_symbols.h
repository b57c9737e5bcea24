/*
 * Names a process's anonymous code from jitdumps and perf maps. Those may be written long after
 * the code ran, so samples keep their addresses, and the names follow them into the archive.
 */
#ifndef OPKIT_JITDUMP_DEFERRED_SYMBOLS_H
#define OPKIT_JITDUMP_DEFERRED_SYMBOLS_H

#include "format/base/map.h"
#include "format/jit/code_file.h"
#include "record/images/jit_image.h"
#include "record/runtime/archive_sink.h"

struct sampled_addr;

/* The addresses that were sampled in one segment of the archive. */
struct sampled_addrs {
	uint32_t segment;
	ARRAY(struct sampled_addr) all;
	struct map number_by_addr;
	size_t namings;
};

/* Set the first three members, and zero the rest. */
struct deferred_symbols {
	const struct archive_sink *sink;
	struct jit_image *image;
	uint64_t runtime;
	ARRAY(struct code_file *) files;
	ARRAY(struct sampled_addrs) segments; /* oldest first */
	uint64_t unnamed_until_ns;            /* the last sample that was given up without a name */
	uint64_t crowded_ns; /* when it was last found to reuse sampled addresses quickly */
	/* The ambiguous names of the archive, each with its extent, and their offsets. */
	struct interner ambiguous_keys;
	ARRAY(uint64_t) ambiguous_offsets;
};

void deferred_symbols_deinit(struct deferred_symbols *symbols);

/* Takes over the file. */
void deferred_symbols_add_file(struct deferred_symbols *symbols, struct code_file *file);

/* For a frame of the sample that was last written. */
void deferred_symbols_note(struct deferred_symbols *symbols, uint64_t addr, uint64_t time_ns,
			   bool is_leaf);

/* Reads on in the files that have no times. False if there are none. */
bool deferred_symbols_poll(struct deferred_symbols *symbols);
/* Reads on in the files, and writes the names that are new or have changed. */
void deferred_symbols_flush(struct deferred_symbols *symbols, bool is_last);
/* After a flush: whether code ran that the files do not list, or not yet. */
bool deferred_symbols_may_lack_names(const struct deferred_symbols *symbols);
/* For when their archive has ended. */
void deferred_symbols_forget_samples(struct deferred_symbols *symbols);

#endif
