/*
 * Names a process's anonymous code from jitdumps and perf maps. Those may be written long after
 * the code ran, so samples keep their addresses, and the names follow them into the archive.
 */
#ifndef OPKIT_RUNTIME_LATE_NAMES_H
#define OPKIT_RUNTIME_LATE_NAMES_H

#include "format/jit/code_file.h"
#include "record/jit_image.h"
#include "record/runtime/context.h"

struct sighting;

/* The addresses that were sampled in one segment of the archive. */
struct sightings {
	uint32_t segment;
	ARRAY(struct sighting) all;
	struct map number_by_addr;
	size_t namings;
};

/* Set the first three members, and zero the rest. */
struct late_names {
	const struct runtime_context *context;
	struct jit_image *image;
	uint64_t runtime;
	ARRAY(struct code_file *) files;
	ARRAY(struct sightings) segments; /* oldest first */
	uint64_t unnamed_until_ns;        /* the last sample that was given up without a name */
	uint64_t crowded_ns; /* when it was last found to reuse sampled addresses quickly */
	/* The ambiguous names of the archive, each with its extent, and their offsets. */
	struct interner ambiguous_keys;
	ARRAY(uint64_t) ambiguous_offsets;
};

void late_names_deinit(struct late_names *names);

/* Takes over the file. */
void late_names_add_file(struct late_names *names, struct code_file *file);

/* For a frame of the sample that was last written. */
void late_names_note(struct late_names *names, uint64_t addr, uint64_t time_ns, bool is_leaf);

/* Reads on in the files that have no times. False if there are none. */
bool late_names_poll(struct late_names *names);
/* Reads on in the files, and writes the names that are new or have changed. */
void late_names_settle(struct late_names *names, bool is_last);
/* For when their archive has ended. */
void late_names_forget_samples(struct late_names *names);

#endif
