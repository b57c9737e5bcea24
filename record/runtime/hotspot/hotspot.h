/* Walks Java frames in a sample's copy of the stack, with metadata read from the live JVM. */
#ifndef OPKIT_HOTSPOT_HOTSPOT_H
#define OPKIT_HOTSPOT_HOTSPOT_H

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/cursor.h"
#include "format/base/notes.h"
#include "format/base/text.h"
#include "format/elf/elf_file.h"
#include "format/jit/hsperfdata.h"
#include "record/bpf/kernel/java.h"
#include "record/images/jit_image.h"
#include "record/stream/perf_record.h"
#include "record/unwind/registers.h"
#include "record/unwind/unwind.h"

struct hotspot;

static inline bool path_is_libjvm(const char *path)
{
	return strcmp(path_base_name(path), "libjvm.so") == 0;
}

/*
 * For the record that maps a libjvm.so; `file` is NULL if that could not be opened. The image and
 * the remarks are borrowed. What stops us from walking is said in a remark.
 */
struct hotspot *hotspot_create(const struct perf_record *record, const struct elf_file *file,
			       struct jit_image *image, struct notes *warnings);
void hotspot_destroy(struct hotspot *hotspot);

/* For a JVM that is already running: reads its layout now, and not at its first sample. */
void hotspot_prepare(struct hotspot *hotspot);

/* Keeps memory bounded. It ends the life of the frames that walks have given. */
bool hotspot_trim(struct hotspot *hotspot);

/* Until this is false, asking what it owns may add remarks. */
bool hotspot_is_starting(const struct hotspot *hotspot);

/* Call it before each walk. */
void hotspot_begin_sample(struct hotspot *hotspot, uint64_t time_ns);

/* Ask only about anonymous code, which exists once the JVM has set itself up. */
bool hotspot_owns(struct hotspot *hotspot, uint64_t addr);

/*
 * Appends the frames from an address that it owns. True if they lead to native code, whose
 * registers are then set; otherwise the stack is cut, perhaps before the first frame.
 */
bool hotspot_walk(struct hotspot *hotspot, const struct stack_copy *stack, struct cursor chunks,
		  bool was_interrupted, struct registers *registers, struct frame_list *frames,
		  enum opa_unwind_status *status_ret);

/* For a copy of a virtual thread's `chunks`. NULL until it is known, or if the JVM has none. */
const struct java_process *hotspot_chunk_layout(struct hotspot *hotspot);

/* As java_threads_name(). */
char *hotspot_thread_name(struct hotspot *hotspot, uint32_t id);

/* For a sample without a stack. NULL if nothing is known to be there. */
struct opa_frame *hotspot_leaf(struct hotspot *hotspot, uint64_t addr);

/* Copies the JVM's counters out of its memory, for one that publishes no file. */
bool hotspot_read_counters(struct hotspot *hotspot, struct buffer *ret);
/* Adds what the JVM counts but does not publish to counters that have just been parsed. */
void hotspot_complete_counters(struct hotspot *hotspot, struct jvm_counters *counters);

#endif
