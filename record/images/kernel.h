/* Turns kernel addresses into frames, as offsets that do not give away where it was loaded. */
#ifndef OPKIT_IMAGES_KERNEL_H
#define OPKIT_IMAGES_KERNEL_H

#include "format/archive/types.h"
#include "format/base/identity.h"
#include "format/base/map.h"
#include "record/images/image.h"
#include "record/images/kernel_code.h"
#include "record/images/kernel_lookup.h"
#include "record/os/kernel_modules.h"
#include "record/stream/perf_record.h"

#define KERNEL_IMAGE_PATH "/proc/kallsyms"

struct kernel_symbol {
	uint64_t addr;
	const char *name;
	uint32_t part;
	uint32_t rank; /* among aliases, the lowest wins */
};

/* The kernel proper, or a module. */
struct kernel_part {
	struct image image; /* first, so that the two convert */
	struct kernel_module *module;
	uint64_t start, end;
	uint64_t symbols_hash;
};

/* Where a recording says that the kernel proper or a module was. */
struct kernel_region {
	uint64_t start, end;
	uint64_t base;      /* the address of offset 0; 0 if it is not known */
	bool is_listed;     /* kallsyms has its symbols, at these addresses */
	struct image image; /* for the code that gets no name */
};

struct kernel_region_place {
	uint64_t start;
	struct kernel_region *region;
};

struct kernel {
	const char *kallsyms_path; /* NULL for none */
	struct identity build_id;
	bool is_loaded;
	bool is_unsorted; /* as read: only modules make it so */
	ARRAY(struct kernel_symbol) symbols;
	ARRAY(struct kernel_part *) parts;
	/* Where this works, the list is read only for modules and generated code. */
	struct kernel_lookup lookup;
	struct image looked_up;
	struct image nameless;
	/* If set, kallsyms is believed only in regions that are listed. */
	bool goes_by_regions;
	struct kernel_region *core_region;
	ARRAY(struct kernel_region_place) module_regions; /* by address */
	struct map frame_by_addr;
	struct map addr_by_trace_line;
	uint64_t forgettings; /* each frees frames */
	struct arena arena;

	/* Generated code is named only if we hear whenever some comes or goes. */
	bool hears_of_new_code;
	struct kernel_code generated;
	struct kernel_modules modules; /* never listed for a kernel that is not the running one */
	bool has_listed_generated, has_missed_code;
	/* A list that is read while records wait says nothing of their times. */
	uint64_t relisted_ns;
	uint64_t record_ns; /* of the record in hand; the user sets it */
};

/* The symbols are read when the first address needs them. The kernel must not move. */
void kernel_init(struct kernel *kernel, const char *kallsyms_path, struct identity build_id);
void kernel_deinit(struct kernel *kernel);

/* For the running kernel, where BPF programs may be loaded. */
void kernel_use_lookup(struct kernel *kernel);
/* Does now what would hold up the first sample in the kernel. */
void kernel_prepare(struct kernel *kernel);

/* For a kernel that is not the running one: an address is unknown until a region holds it. */
void kernel_init_unplaced(struct kernel *kernel);
/* The caller fills in the rest. There is one region for the kernel proper; modules lie over it. */
struct kernel_region *kernel_add_region(struct kernel *kernel, enum opa_image_kind kind,
					const char *name, uint64_t start, uint64_t end);

/* Reads the symbols now, if that has not been done. */
void kernel_load(struct kernel *kernel);

struct opa_frame *kernel_frame(struct kernel *kernel, uint64_t addr, bool is_return_address);
/* For any thread. NULL if the frame would have to be made. */
struct opa_frame *kernel_known_frame(const struct kernel *kernel, uint64_t addr,
				     bool is_return_address, uint64_t time_ns);

/* The image of the kernel proper, once it has given a frame. */
struct opa_image *kernel_core_image(struct kernel *kernel);

void kernel_note_code(struct kernel *kernel, const struct perf_record *record);
/* Generated code loses its names, since any of it may have been replaced. */
void kernel_note_loss(struct kernel *kernel);
/* After a loss or a change of modules, all frames are freed and the symbols are read again. */
void kernel_check_modules(struct kernel *kernel, const char *modules_path);

#endif
