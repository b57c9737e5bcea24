/* The runtimes of one process. Each function passes an event on to those that take it. */
#ifndef OPKIT_RUNTIME_RUNTIME_SET_H
#define OPKIT_RUNTIME_RUNTIME_SET_H

#include "format/archive/types.h"
#include "format/elf/cpu.h"
#include "format/elf/rule.h"
#include "record/images/image.h"
#include "record/runtime/archive_sink.h"
#include "record/runtime/runtime.h"
#include "record/runtime/side_files.h"
#include "record/stream/perf_record.h"
#include "record/unwind/unwind.h"

/* What all sets of a recording share. Set the first three members, and zero the rest. */
struct runtime_registry {
	const struct runtime_type *const *types; /* ends with NULL */
	const struct side_file_access *access;
	struct archive_sink *sink;
	/* For the types that have one. */
	struct runtime_context {
		const struct runtime_type *type;
		void *context;
	} contexts[3];
	uint64_t sets_made;
	uint64_t next_poll_ns; /* the earliest that any runtime has asked for */
};

/* Whether the mapping shows any runtime. */
bool runtime_registry_detects(const struct runtime_registry *registry,
			      const struct perf_mapping *mapping, const struct image *image);

struct runtime_set {
	struct runtime_registry *registry;
	struct runtime_process process;
	ARRAY(struct runtime *) runtimes;
};

/* The registry and the name are borrowed. `seen_ns` is a time at which the process was alive. */
struct runtime_set *runtime_set_create(struct runtime_registry *registry, uint32_t pid,
				       const char *name, const struct image *application,
				       uint64_t seen_ns);
/* It first writes what is left, if there is an archive. */
void runtime_set_destroy(struct runtime_set *set);

/* Starts the runtimes that the mapping shows. */
void runtime_set_note_mapping(struct runtime_set *set, const struct perf_record *record,
			      const struct image *image, bool is_new);
void runtime_set_name_later(struct runtime_set *set, const struct frame_list *frames,
			    uint64_t time_ns);
bool runtime_set_is_inherited(struct runtime_set *parent);
void runtime_set_inherit(struct runtime_set *child, struct runtime_set *parent, uint64_t fork_ns);

/* It takes NULL, for a process with no runtime. */
void runtime_set_begin_sample(struct runtime_set *set, const struct perf_record *sample);
/* NULL for native code. */
struct runtime *runtime_set_find_owner(struct runtime_set *set, const struct image *image,
				       uint64_t addr, bool *has_missed);

/* These three take NULL too. */
void runtime_set_note_data(struct runtime_set *set, const struct perf_record *record);
enum opa_unwind_status runtime_set_merge(struct runtime_set *set, const struct perf_record *record,
					 const struct addr_list *sps, struct frame_list *frames,
					 enum opa_unwind_status unwind_status);
bool runtime_set_find_rule(struct runtime_set *set, const struct cpu *cpu, uint64_t addr,
			   bool is_return_address, uint64_t time_ns, struct unwind_rule *ret);

/* Polls those that are due, or all, and notes in the registry when they next are. */
void runtime_set_poll(struct runtime_set *set, uint64_t now_ns, bool polls_all);
void runtime_set_flush(struct runtime_set *set);
void runtime_set_end_archive(struct runtime_set *set, bool has_exited);

/* As in runtime.h. */
char *runtime_set_name_thread(struct runtime_set *set, uint32_t tid);

#endif
