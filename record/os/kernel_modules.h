/*
 * Which modules are loaded, and since when. The kernel sends no record when one comes or goes, but
 * each loading makes a directory in /sys/module with an inode number of its own.
 */
#ifndef OPKIT_OS_KERNEL_MODULES_H
#define OPKIT_OS_KERNEL_MODULES_H

#include "format/base/map.h"

#define KERNEL_MODULE_DIRECTORIES "/sys/module"

struct kernel_module {
	uint64_t inode;
	uint64_t since_ns, seen_ns; /* it was loaded for all of this time */
	bool has_gone;
	char *directory;
};

/* Set the first field, and zero the rest. */
struct kernel_modules {
	const char *directories;
	bool is_listed;
	ARRAY(struct kernel_module) loaded; /* in the list's order */
};

void kernel_modules_deinit(struct kernel_modules *modules);

/* Reads /proc/modules. If anything has changed it returns true, and the modules have moved. */
bool kernel_modules_update(struct kernel_modules *modules, const char *path);

/* By its name in brackets, as kallsyms has it. NULL unless it had finished loading. */
struct kernel_module *kernel_modules_find(const struct kernel_modules *modules, const char *name);

/* One system call serves all the samples taken so far. Several threads may call it at once. */
bool kernel_module_was_loaded(struct kernel_module *module, uint64_t time_ns);

#endif
