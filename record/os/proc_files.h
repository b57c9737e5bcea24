/* The files under /proc/PID. */
#ifndef OPKIT_OS_PROC_FILES_H
#define OPKIT_OS_PROC_FILES_H

#include "format/base/buffer.h"
#include "record/stream/perf_record.h"

/* False if it is unreadable or empty. An uncounted NUL follows the contents. */
bool proc_read(uint32_t pid, const char *name, struct buffer *ret);

/* -1, with errno set, on failure. */
int proc_open_memory(uint32_t pid);
/* The mapping's path in map_files, which takes privileges to follow. The caller frees it. */
char *proc_mapping_link(uint32_t pid, const struct perf_mapping *mapping);

struct proc_ticks {
	uint64_t user, kernel;
};

struct proc_stat {
	char state;
	uint32_t parent;
	struct proc_ticks own, children;
	uint64_t start_ticks; /* since the boot */
};

bool proc_read_stat(uint32_t tid, struct proc_stat *ret);
/* Its times are those of all its threads. */
bool proc_read_process_stat(uint32_t pid, struct proc_stat *ret);

/* The last number on a line of the text of "status". The result is untouched if there is none. */
void proc_status_number(const struct buffer *status, const char *key, uint32_t *ret);

/* Adds the numbers in /proc, or in /proc/PID/task. False, with errno set, if that is unreadable. */
bool proc_list_processes(struct id_list *ret);
bool proc_list_threads(uint32_t pid, struct id_list *ret);
/* Adds the descendants of those in the list, other than ourselves, each after its parent. */
void proc_add_descendants(struct id_list *pids);

struct proc_mapping {
	struct perf_mapping mapping;
	bool is_executable;
};

/* Takes a line from the text of "maps", which it changes and points into. False at the end. */
bool proc_next_mapping(char **rest, struct proc_mapping *ret);

#endif
