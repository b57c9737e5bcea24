/* Turns kernel addresses into frames, as offsets that do not give away where it was loaded. */
#ifndef OPKIT_RECORD_KERNEL_H
#define OPKIT_RECORD_KERNEL_H

#include "record/image.h"

struct kernel_symbol {
	uint64_t addr;
	const char *name;
	uint32_t part;
	uint32_t rank; /* among aliases, the lowest wins */
};

/* The kernel proper, or a module. */
struct kernel_part {
	struct image image;
	uint64_t start, end;
};

struct kernel {
	const char *kallsyms_path;
	struct identity build_id;
	bool is_loaded;
	bool is_unsorted; /* as read: only modules make it so */
	ARRAY(struct kernel_symbol) symbols;
	ARRAY(struct kernel_part *) parts;
	struct image nameless;
	struct map frame_by_addr;
	struct arena arena;
};

/* The symbols are read when the first address needs them. The kernel must not move. */
void kernel_init(struct kernel *kernel, const char *kallsyms_path, struct identity build_id);
void kernel_deinit(struct kernel *kernel);

struct opa_frame *kernel_frame(struct kernel *kernel, uint64_t addr, bool is_return_address);

#endif
