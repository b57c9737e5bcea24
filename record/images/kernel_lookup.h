/* Names addresses in the running kernel proper one at a time, without reading /proc/kallsyms. */
#ifndef OPKIT_IMAGES_KERNEL_LOOKUP_H
#define OPKIT_IMAGES_KERNEL_LOOKUP_H

#include "format/base/memory.h"
#include "format/elf/function.h"
#include "record/bpf/names.h"

/* Zeroed, it knows no address. */
struct kernel_lookup {
	struct bpf_names *names;
	uint64_t start, end;        /* of the kernel's text */
	struct function_list known; /* by address */
	struct arena arena;
};

/* It stays zeroed where the kernel cannot be asked. */
void kernel_lookup_init(struct kernel_lookup *lookup);
void kernel_lookup_deinit(struct kernel_lookup *lookup);

/* NULL outside the text. Its `elf_addr` is an address, and it lasts until the next call. */
const struct elf_function *kernel_lookup_find(struct kernel_lookup *lookup, uint64_t addr);

#endif
