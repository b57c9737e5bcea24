/*
 * The interface to a language runtime: anything that makes code as a process runs, or has frames
 * of its own kind. A process may have several. The pipeline knows them only through this.
 */
#ifndef OPKIT_RUNTIME_RUNTIME_H
#define OPKIT_RUNTIME_RUNTIME_H

#include "format/archive/types.h"
#include "format/base/cursor.h"
#include "format/base/identity.h"
#include "format/elf/cpu.h"
#include "format/elf/elf_file.h"
#include "format/elf/rule.h"
#include "record/images/image.h"
#include "record/images/jit_image.h"
#include "record/runtime/archive_sink.h"
#include "record/runtime/side_files.h"
#include "record/stream/perf_record.h"
#include "record/unwind/registers.h"
#include "record/unwind/unwind.h"

#define RUNTIME_NEVER UINT64_MAX

/* What the runtimes of one process share. */
struct runtime_process {
	struct archive_sink *sink;
	uint64_t number; /* the archive's "runtime" */
	const char *name;
	struct side_files files;
	struct jit_image image;
	/*
	 * A runtime sets this if walks read the live process. Samples then wait less, and one
	 * thread walks all of them.
	 */
	bool is_read_by_walks;
	/* A runtime sets this if it makes all the code, never remaps it, and forks only to exec. */
	bool has_sole_runtime;
	bool has_code_list; /* a perf map or a jitdump has been found */
	bool has_jitdump, has_changing_rules;
	bool has_go_stacks;   /* its samples' runtime data is as in go_stacks.h */
	uint64_t forgettings; /* a runtime counts each time that it frees frames */
};

/* The first member of a runtime's own state. */
struct runtime {
	const struct runtime_type *type;
	struct runtime_process *process;
	uint64_t next_poll_ns;
	void *context; /* what its type shares in one recording; see runtime_set.h */
};

/* What the native walk lends to a runtime's. */
struct runtime_walk {
	const struct stack_copy *stack;
	struct cursor runtime_data;
	bool was_interrupted; /* so the first address is no return address */
	/* Whether that runtime owns the address. */
	bool (*owns)(void *context, uint64_t addr);
	/* Appends the frame that the address has in its mapping. */
	void (*add_plain_frame)(void *context, uint64_t addr, struct frame_list *frames);
	void *context;
};

/* For a runtime whose frames the native unwinder cannot step over. */
struct runtime_unwinder {
	/* Before each walk. */
	void (*begin_sample)(struct runtime *runtime, const struct perf_record *sample);
	/*
	 * Whether the address is in its code. Unless `has_missed` is NULL, other threads are
	 * walking too: it then sets that, in place of changing what processes share.
	 */
	bool (*owns)(struct runtime *runtime, const struct image *image, uint64_t addr,
		     bool *has_missed);
	/*
	 * Appends the frames from an address that it owns. True if they lead to native code, whose
	 * registers are then set; otherwise the stack is truncated, perhaps before the first frame.
	 */
	bool (*walk)(struct runtime *runtime, const struct runtime_walk *walk,
		     struct registers *registers, struct frame_list *frames,
		     enum opa_unwind_status *status_ret);
	/* For a sample without a stack. NULL if nothing is known to be there. */
	struct opa_frame *(*leaf)(struct runtime *runtime, uint64_t addr);
};

struct runtime_type {
	/* Whether a mapping shows that its process has this runtime. */
	bool (*detect)(const struct perf_mapping *mapping, const struct image *image);
	/* The state is allocated zeroed. These two are optional. */
	size_t size;
	void (*init)(struct runtime *runtime);
	void (*deinit)(struct runtime *runtime);
	/* Gets each mapping from the detected one on. `is_new` is false for one found in /proc. */
	void (*note_mapping)(struct runtime *runtime, const struct perf_record *record,
			     const struct image *image, bool is_new);

	/* The rest is optional. */
	/* Looks at the live process. Returns when it next wants to, or RUNTIME_NEVER. */
	uint64_t (*poll)(struct runtime *runtime, uint64_t now_ns);
	/* Writes what is due. It may free the frames that walks have given: see `forgettings`. */
	void (*flush)(struct runtime *runtime);
	/* In place of the last flush. `has_exited` says that the process has gone too. */
	void (*end_archive)(struct runtime *runtime, bool has_exited);
	const struct runtime_unwinder *unwinder;
	/* Gets each stack with anonymous code, once written. Such a stack also starts the runtime.
	 */
	void (*name_later)(struct runtime *runtime, const struct frame_list *frames,
			   uint64_t time_ns);
	/*
	 * For an interpreter that keeps its frames off the machine stack. The first gets each
	 * sample that has runtime data, walked or not. The second gets each walked stack, with its
	 * frames' stack pointers, and returns its new status.
	 */
	void (*note_data)(struct runtime *runtime, const struct perf_record *record);
	enum opa_unwind_status (*merge)(struct runtime *runtime, const struct perf_record *record,
					const struct addr_list *sps, struct frame_list *frames,
					enum opa_unwind_status unwind_status);
	/* For generated code that the native unwinder steps over. It is asked once for an address,
	 * unless it sets `has_changing_rules`.
	 */
	bool (*find_rule)(struct runtime *runtime, const struct cpu *cpu, uint64_t addr,
			  bool is_return_address, uint64_t time_ns, struct unwind_rule *ret);
	/* What it calls the thread now, for the caller to free; or NULL. */
	char *(*name_thread)(struct runtime *runtime, uint32_t tid);
	/* A forked child runs the code that its parent had made by then. */
	bool (*is_inherited)(struct runtime *parent);
	void (*inherit)(struct runtime *child, const struct runtime *parent, uint64_t fork_ns);
};

/* The kernel's own pages have their names in brackets. */
static inline bool mapping_is_generated_code(const struct perf_mapping *mapping,
					     const struct image *image)
{
	return image->is_generated && mapping->path[0] != '[';
}

/* What to add to the file's link-time addresses, given one of its executable mappings. */
static inline uint64_t runtime_load_bias(const struct elf_file *file,
					 const struct perf_mapping *mapping)
{
	size_t i = 0;
	while (i + 1 < file->layout.count &&
	       file->layout.ranges[i].file_offset + file->layout.ranges[i].size <=
		       mapping->file_offset)
		i++;
	const struct code_range *text = &file->ranges[i];
	return mapping->start - mapping->file_offset + text->file_offset - text->elf_addr;
}

/* Polls that fall on multiples of their interval share a wake-up. */
static inline uint64_t runtime_next_poll(uint64_t now_ns, uint64_t interval_ns)
{
	return now_ns - now_ns % interval_ns + interval_ns;
}

#endif
