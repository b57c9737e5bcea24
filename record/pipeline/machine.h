/*
 * All that the pipeline learns of the sampled machine other than from records. A live recording
 * asks /proc; an import may be of another machine, or of one that has changed since.
 */
#ifndef OPKIT_PIPELINE_MACHINE_H
#define OPKIT_PIPELINE_MACHINE_H

#include "record/images/image_access.h"
#include "record/runtime/runtime.h"
#include "record/runtime/side_files.h"

struct pipeline;
struct process;

struct machine {
	bool is_live; /* the recorded processes are those in our /proc */
	struct image_access images;
	struct side_file_access side_files;
	const struct runtime_type *const *runtime_types; /* ends with NULL */

	/* For a process whose beginning, or some of whose records, were missed. */
	void (*scan_process)(struct pipeline *pipeline, struct process *process);
	/* As proc_has_left_application(). NULL if a scan does not look at the present. */
	bool (*has_left_application)(const struct process *process);
};

#endif
