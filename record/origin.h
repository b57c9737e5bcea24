/*
 * All that the pipeline learns of the sampled machine other than from records. A live recording
 * asks /proc; an import may be of another machine, or of one that has changed since.
 */
#ifndef OPKIT_RECORD_ORIGIN_H
#define OPKIT_RECORD_ORIGIN_H

#include "format/base/buffer.h"
#include "format/elf/elf_file.h"
#include "record/perf_record.h"

struct image;
struct image_store;
struct process;
struct runtime;
struct target;
struct tasks;

struct origin {
	/* For a process whose beginning, or some of whose records, were missed. */
	void (*scan_process)(struct tasks *tasks, struct process *process,
			     struct image_store *images);

	/* As mapped_file_open(). */
	struct error *(*open_mapped)(struct origin *origin, const struct perf_record *record,
				     const char *path, struct elf_file **ret);
	/* The buffer stays empty if it is not to be had. */
	void (*read_vdso)(struct origin *origin, const struct perf_record *record,
			  struct buffer *ret);

	/* As target_init(), target_open_perf_map() and runtime_note_mapping(). */
	void (*init_target)(struct origin *origin, struct target *target, uint32_t pid,
			    uint64_t seen_ns);
	struct error *(*open_perf_map)(struct origin *origin, struct target *target,
				       const char *path, int *fd_ret);
	void (*note_runtime_mapping)(struct runtime *runtime, const struct perf_record *record,
				     const struct image *image, bool is_new);

	/* As mapped_file_is_copied(). NULL if there is no memory to look at. */
	bool (*is_copied)(const struct perf_record *record, const struct elf_file *file,
			  uint64_t file_offset);
	/* As proc_has_left_application(). NULL if a scan does not look at the present. */
	bool (*has_left_application)(const struct process *process);
};

/* This machine, now. */
struct origin *origin_live(void);

#endif
