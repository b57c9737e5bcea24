/* What is recorded: a command, some processes, a cgroup, or the whole machine. */
#ifndef OPKIT_CAPTURE_TARGET_H
#define OPKIT_CAPTURE_TARGET_H

#include <stdbool.h>

#include "format/base/array.h"
#include "format/base/error.h"

enum target_kind {
	TARGET_COMMAND,
	TARGET_PROCESSES,
	TARGET_CGROUP,
	TARGET_SYSTEM,
};

/* It starts zeroed. */
struct target {
	enum target_kind kind;
	struct id_list pids; /* a command's has not called exec yet */
	char *cgroup_path;
	int cgroup_fd;
};

void target_deinit(struct target *target);

/* Adds those of a comma-separated list, each once. */
struct error *target_add_processes(struct target *target, const char *list);
/* A directory, or a cgroup's name as /proc/PID/cgroup has it. */
struct error *target_set_cgroup(struct target *target, const char *path);

/* Such events go on sampling a task until it has quite gone. */
static inline bool target_is_by_cpu(const struct target *target)
{
	return target->kind == TARGET_CGROUP || target->kind == TARGET_SYSTEM;
}

/* The processes that are already running in it. Given processes come first, then descendants. */
void target_list_running(const struct target *target, struct id_list *ret);

#endif
