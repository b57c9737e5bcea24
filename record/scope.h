/* What is recorded: a command, some processes, a cgroup, or the whole machine. */
#ifndef OPKIT_RECORD_SCOPE_H
#define OPKIT_RECORD_SCOPE_H

#include <stdbool.h>

#include "format/base/array.h"
#include "format/base/error.h"

enum scope_kind {
	SCOPE_COMMAND,
	SCOPE_PROCESSES,
	SCOPE_CGROUP,
	SCOPE_SYSTEM,
};

/* It starts zeroed. */
struct scope {
	enum scope_kind kind;
	struct id_list pids; /* a command's has not called exec yet */
	char *cgroup_path;
	int cgroup_fd;
};

void scope_deinit(struct scope *scope);

/* Adds those of a comma-separated list, each once. */
struct error *scope_add_processes(struct scope *scope, const char *list);
/* A directory, or a cgroup's name as /proc/PID/cgroup has it. */
struct error *scope_set_cgroup(struct scope *scope, const char *path);

/* Such events go on sampling a task until it has quite gone. */
static inline bool scope_is_by_cpu(const struct scope *scope)
{
	return scope->kind == SCOPE_CGROUP || scope->kind == SCOPE_SYSTEM;
}

/* The processes that are already running in it. Given processes come first, then descendants. */
void scope_list_running(const struct scope *scope, struct id_list *ret);

#endif
