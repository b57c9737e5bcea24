/*
 * Opens the files that a process keeps for profilers. The process chooses their names and contents,
 * and the recorder may be root: so no link is followed, and only its own regular files are read.
 */
#ifndef OPKIT_RUNTIME_TARGET_H
#define OPKIT_RUNTIME_TARGET_H

#include <sys/types.h>

#include "format/base/error.h"
#include "format/jit/code_file.h"
#include "record/perf_record.h"

struct target {
	uint32_t pid, inner_pid; /* the second as it sees itself */
	uid_t first_uid, uid;
	int root_fd, tmp_fd; /* its directories, which outlast it and its container */
	uint64_t start_unix_ns;
	uint64_t seen_ns, had_no_map_ns; /* times at which it was alive, and had no perf map */
	struct code_clock clock;
};

/* `seen_ns` is a time at which it was alive. */
void target_init(struct target *target, uint32_t pid, uint64_t seen_ns);
void target_deinit(struct target *target);

/* The caller closes *fd_ret. An error with ENOENT means that there is no such file. */
struct error *target_open_perf_map(struct target *target, const char *path, int *fd_ret);
struct error *target_open_mapped(struct target *target, const struct perf_mapping *mapping,
				 int *fd_ret);

/* An agent's file. See format/jit/protocol.h. */
struct announcement {
	char kind[16];
	unsigned fd;
	uint64_t inode;
	char tmp_name[64]; /* empty unless the file has a name in /tmp */
};

bool announcement_parse(const char *mapping_path, struct announcement *ret);
struct error *target_open_announced(struct target *target, const struct announcement *announcement,
				    int pinned_fd, int *fd_ret);

#endif
