/* The series of archives that an always-on recorder writes: their names, and deleting old ones. */
#ifndef OPKIT_SESSION_ROTATION_H
#define OPKIT_SESSION_ROTATION_H

#include "format/archive/output.h"
#include "format/base/array.h"
#include "format/base/notes.h"

struct rotated_file {
	char *path;
	uint64_t size;
};

/* It starts zeroed. */
struct rotation {
	char *prefix; /* of the paths; a time and ".opa" follow it */
	const char *host;
	int lock_fd;
	ARRAY(struct rotated_file) finished; /* oldest first */
	uint64_t finished_size;
};

/*
 * Takes up the archives that an earlier run on this host left. The name is borrowed. Deinitialise
 * it whatever the result.
 */
struct error *rotation_init(struct rotation *rotation, const struct output_request *request,
			    const char *host);
void rotation_deinit(struct rotation *rotation);

/* The caller frees it. */
char *rotation_path(const struct rotation *rotation, uint64_t start_unix_ns);

void rotation_add(struct rotation *rotation, const char *path);
/* Deletes the oldest finished archives until the rest take no more than this. */
void rotation_prune(struct rotation *rotation, uint64_t room, struct notes *notes);

#endif
