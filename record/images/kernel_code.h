/* Code that the kernel generates and frees again: BPF programs and trampolines. */
#ifndef OPKIT_IMAGES_KERNEL_CODE_H
#define OPKIT_IMAGES_KERNEL_CODE_H

#include "format/archive/types.h"
#include "format/base/map.h"
#include "record/images/jit_image.h"

struct kernel_program;

struct kernel_program_place {
	uint64_t addr, size;
	struct kernel_program *program;
};

/* It starts zeroed, and must not move. */
struct kernel_code {
	struct jit_image image;
	ARRAY(struct kernel_program_place) places; /* by address, and never overlapping */
};

void kernel_code_deinit(struct kernel_code *code);

/* It takes the place of whatever it overlaps, and cuts short what it starts inside. */
void kernel_code_add(struct kernel_code *code, uint64_t addr, uint64_t size, const char *name);
void kernel_code_remove(struct kernel_code *code, uint64_t addr);

/* NULL if no program is there. The frame lives until that changes. */
struct opa_frame *kernel_code_frame(struct kernel_code *code, uint64_t addr);

#endif
