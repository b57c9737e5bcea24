/* Single facts from the text of /proc/modules and /proc/kallsyms. */
#ifndef OPKIT_RECORD_KERNEL_LISTS_H
#define OPKIT_RECORD_KERNEL_LISTS_H

#include <stdint.h>

#define KERNEL_MODULES_PATH "/proc/modules"

/* It changes when a module comes, goes or moves. 0 only if the list cannot be read. */
uint64_t kernel_modules_hash(const char *path);

/* Both give 0 if it is not listed, or addresses are hidden. */
uint64_t kernel_module_address(const char *path, const char *name);
uint64_t kernel_symbol_address(const char *path, const char *name);

#endif
