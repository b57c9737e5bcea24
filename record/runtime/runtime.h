/* All that is particular to a process that makes code as it runs. */
#ifndef OPKIT_RUNTIME_RUNTIME_H
#define OPKIT_RUNTIME_RUNTIME_H

#include "record/image.h"
#include "record/runtime/late_names.h"
#include "record/runtime/readings.h"

struct runtime {
	struct runtime_context *context;
	uint64_t number;
	struct target target;
	struct jit_image image;
	struct hotspot *hotspot; /* NULL unless it is a JVM */
	struct late_names names;
	struct readings readings;
	bool has_perf_map, has_code_area, has_ended;
	ARRAY(uint64_t) known_files; /* inodes */
};

bool image_is_jitdump(const struct image *image);
/* Whether a mapping shows that its process makes code. */
bool runtime_is_hinted(const struct perf_mapping *mapping, const struct image *image);

/* The context and the name are borrowed. `seen_ns` is a time at which the process was alive. */
struct runtime *runtime_create(struct runtime_context *context, uint32_t pid, const char *name,
			       const struct image *application, uint64_t seen_ns);
/* Both write what is left. `has_ended` says that the process has gone, not just the archive. */
void runtime_destroy(struct runtime *runtime);
void runtime_end_archive(struct runtime *runtime, bool has_ended);

/* `is_new` says that the mapping was made during the recording. */
void runtime_note_mapping(struct runtime *runtime, const struct perf_record *record,
			  const struct image *image, bool is_new);
/* Takes over the descriptor. */
void runtime_add_code_file(struct runtime *runtime, const struct code_format *format, int fd,
			   const char *name);
/* Takes over the error, which says what is wrong with such a file. */
void runtime_remark_unused(struct runtime *runtime, struct error *error);

/* Nothing announces a perf map, and it may be written as late as the exit. */
void runtime_look_for_perf_map(struct runtime *runtime, bool is_last);

/* A forked child runs the code that its parent had made by then. */
bool runtime_has_names_to_pass_on(struct runtime *runtime);
void runtime_inherit(struct runtime *runtime, const struct runtime *parent, uint64_t fork_ns);

/* For the frames of the sample that was last written. */
void runtime_note_stack(struct runtime *runtime, const struct frame_list *frames, uint64_t time_ns);

void runtime_read_counters(struct runtime *runtime);
/* Writes the names that are due. It may end the life of the frames that walks have given. */
void runtime_settle(struct runtime *runtime);

#endif
