/* Single facts from the text of /proc/modules and /proc/kallsyms. */
#ifndef OPKIT_OS_KERNEL_LISTS_H
#define OPKIT_OS_KERNEL_LISTS_H

#include "format/base/buffer.h"

#define KERNEL_MODULES_PATH "/proc/modules"

/* One that is still loading has code that will be freed. The names point into `text`. */
void kernel_list_live_modules(const char *path, struct buffer *text, struct string_list *ret);

/* Both give 0 if it is not listed, or addresses are hidden. */
uint64_t kernel_module_address(const char *path, const char *name);
uint64_t kernel_symbol_address(const char *path, const char *name);

#endif
