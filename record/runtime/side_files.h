/*
 * Opens the files that a process keeps for profilers. The process chooses their names and contents,
 * and the recorder may be root: so no link is followed, and only its own regular files are read.
 */
#ifndef OPKIT_RUNTIME_SIDE_FILES_H
#define OPKIT_RUNTIME_SIDE_FILES_H

#include <sys/types.h>

#include "format/base/error.h"
#include "format/jit/code_file.h"
#include "record/stream/perf_record.h"

struct side_files {
	const struct side_file_access *access;
	uint32_t pid, inner_pid; /* the second as it sees itself */
	uid_t first_uid, uid;
	int root_fd, tmp_fd; /* its directories, which outlast it and its container */
	uint64_t start_unix_ns;
	uint64_t seen_ns, had_no_map_ns; /* times at which it was alive, and had no perf map */
	struct code_clock clock;
};

/* The functions below are for a live process. An import has others in their place. */
struct side_file_access {
	void *context;
	bool is_live; /* otherwise the process has gone, and its agents' files with it */
	void (*init)(void *context, struct side_files *files, uint32_t pid, uint64_t seen_ns);
	struct error *(*open_perf_map)(struct side_files *files, const char *path, int *fd_ret);
	struct error *(*open_jitdump)(struct side_files *files, const struct perf_mapping *mapping,
				      int *fd_ret);
};

/* `seen_ns` is a time at which it was alive. */
void side_files_init(struct side_files *files, uint32_t pid, uint64_t seen_ns);
void side_files_deinit(struct side_files *files);

/* The caller closes *fd_ret. An error with ENOENT means that there is no such file. */
struct error *side_files_open_perf_map(struct side_files *files, const char *path, int *fd_ret);
struct error *side_files_open_mapped(struct side_files *files, const struct perf_mapping *mapping,
				     int *fd_ret);

/* The inodes of the latest files that a process has mapped. It starts zeroed. */
struct seen_files {
	uint64_t inodes[16];
	size_t count;
};

/* False for one that a scan of /proc shows again. `is_new` says that the kernel reported it. */
bool seen_files_add(struct seen_files *seen, uint64_t inode, bool is_new);

/* An agent's file. See format/jit/protocol.h. */
struct announcement {
	char kind[16];
	unsigned fd;
	uint64_t inode;
	char tmp_name[64]; /* empty unless the file has a name in /tmp */
};

bool announcement_parse(const char *mapping_path, struct announcement *ret);
struct error *side_files_open_announced(struct side_files *files,
					const struct announcement *announcement, int pinned_fd,
					int *fd_ret);

#endif
