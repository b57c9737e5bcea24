#include "record/runtime/v8/v8_runtime.h"

#include <errno.h>

#include "format/archive/types.h"
#include "format/base/identity.h"
#include "format/base/notes.h"
#include "format/elf/binary.h"
#include "format/elf/elf_file.h"
#include "record/images/image.h"
#include "record/os/proc_files.h"
#include "record/os/remote.h"
#include "record/runtime/v8/codes.h"
#include "record/runtime/v8/collections.h"
#include "record/runtime/v8/heap.h"
#include "record/runtime/v8/layout.h"
#include "record/runtime/v8/walk.h"
#include "record/stream/perf_record.h"
#include "record/unwind/registers.h"
#include "record/unwind/unwind.h"

enum {
	USUAL_SIZE = 16 << 20,
	LEAST_BUILTINS_SIZE = 256 << 10,
	MOST_BUILTIN_COPIES = 4096,
	POLL_INTERVAL_NS = 100 * 1000 * 1000,
};

struct v8_runtime {
	struct runtime base;
	const struct image *image; /* only to compare */
	struct v8_layout layout;   /* its version is 0 until V8 is recognised */
	struct code_range builtins;
	struct remote memory;
	struct v8_heap heap;
	struct v8_codes codes;
	struct v8_walker walker;
	char *problem; /* to tell of, once the process has a sample */
	bool has_samples;
};

static struct v8_runtime *state_of(struct runtime *runtime)
{
	return (struct v8_runtime *)runtime;
}

static bool detect(const struct perf_mapping *mapping, const struct image *image)
{
	return image->binary && v8_may_be_in(mapping->path, image->binary->file);
}

static void init(struct runtime *runtime)
{
	struct v8_runtime *state = state_of(runtime);
	state->memory = (struct remote){.fd = -1, .is_gone = true};
	state->heap = (struct v8_heap){.layout = &state->layout, .memory = &state->memory};
	state->codes = (struct v8_codes){.heap = &state->heap,
					 .image = &runtime->process->image,
					 .functions.heap = &state->heap,
					 .collections.heap = &state->heap};
	state->walker.codes = &state->codes;
}

static void deinit(struct runtime *runtime)
{
	struct v8_runtime *state = state_of(runtime);
	v8_walker_deinit(&state->walker);
	v8_codes_deinit(&state->codes);
	v8_heap_deinit(&state->heap);
	fd_close_at(&state->memory.fd);
	free(state->problem);
}

static struct error *start(struct v8_runtime *state, const struct image *image)
{
	struct v8_layout layout = {0};
	TRY(v8_describe(image->binary->file, &layout));
	if (!layout.version.major)
		return NULL;
	/* They are made when V8 is built, as one block with no unwind rules and often no symbols.
	 */
	state->builtins = binary_largest_bare_range(image->binary);
	if (state->builtins.size < LEAST_BUILTINS_SIZE)
		return error_create("V8's builtins were not found in it");
	uint32_t pid = state->base.process->files.pid;
	state->memory = (struct remote){.fd = proc_open_memory(pid), .pid = pid};
	state->memory.is_gone = state->memory.fd < 0;
	if (state->memory.is_gone && errno != ENOENT && errno != ESRCH)
		return error_create("its memory may not be read (%s); see kernel.yama.ptrace_scope",
				    strerror(errno));
	state->layout = layout;
	state->image = image;
	state->base.process->is_read_by_walks = true;
	return NULL;
}

static void note_builtins(struct v8_runtime *state, const struct perf_mapping *mapping,
			  const struct image *image)
{
	struct v8_walker *walker = &state->walker;
	const struct code_range *builtins = &state->builtins;
	uint64_t start = mapping->start + builtins->file_offset - mapping->file_offset;
	bool has_them = image == state->image &&
			mapping->file_offset < builtins->file_offset + builtins->size &&
			mapping->file_offset + mapping->size > builtins->file_offset;
	/* The place of a worker that has ended is used again. */
	size_t kept = 0;
	array_for_each(range, &walker->builtins)
		if (has_them ? range->start != start
			     : range->start - mapping->start >= mapping->size)
			walker->builtins.items[kept++] = *range;
	walker->builtins.count = kept;
	if (has_them && kept < MOST_BUILTIN_COPIES)
		array_push(&walker->builtins, (struct v8_range){start, builtins->size});
}

static void note_mapping(struct runtime *runtime, const struct perf_record *record,
			 const struct image *image, bool is_new)
{
	(void)is_new;
	struct v8_runtime *state = state_of(runtime);
	const struct perf_mapping *mapping = &record->mapping;
	struct error *error = !state->image && !state->problem && detect(mapping, image)
				      ? start(state, image)
				      : NULL;
	if (error)
		state->problem =
			mem_printf("%s has only native frames: %s; node --perf-prof names its "
				   "compiled code",
				   image->stored.path, error->message);
	error_destroy(error);
	if (state->image)
		note_builtins(state, mapping, image);
}

static void begin_sample(struct runtime *runtime, const struct perf_record *sample)
{
	struct v8_runtime *state = state_of(runtime);
	state->has_samples = true;
	state->codes.tid = sample->tid;
	state->walker.time_ns = sample->time_ns;
	state->walker.motion = V8_MOTION_UNKNOWN;
	state->walker.keeps_machine_code = runtime->process->has_jitdump;
}

static bool owns(struct runtime *runtime, const struct image *image, uint64_t addr,
		 bool *has_missed)
{
	(void)has_missed;
	const struct v8_runtime *state = state_of(runtime);
	return state->image &&
	       (image->is_generated ||
		(image == state->image && v8_walker_is_builtin(&state->walker, addr)));
}

static bool walk(struct runtime *runtime, const struct runtime_walk *own,
		 struct registers *registers, struct frame_list *frames,
		 enum opa_unwind_status *status_ret)
{
	return v8_walk(&state_of(runtime)->walker, own, registers, frames, status_ret);
}

static struct opa_frame *leaf(struct runtime *runtime, uint64_t addr)
{
	return v8_leaf(&state_of(runtime)->walker, addr);
}

static uint64_t poll_collections(struct runtime *runtime, uint64_t now_ns)
{
	struct v8_runtime *state = state_of(runtime);
	v8_collections_poll(&state->codes.collections);
	return state->image ? runtime_next_poll(now_ns, POLL_INTERVAL_NS) : RUNTIME_NEVER;
}

static void flush(struct runtime *runtime)
{
	struct v8_runtime *state = state_of(runtime);
	if (state->problem && state->has_samples && !runtime->process->has_code_list)
		notes_add(&runtime->process->sink->warnings, "%s", state->problem);
	if (v8_codes_size(&state->codes) > USUAL_SIZE) {
		v8_codes_forget(&state->codes);
		runtime->process->forgettings++;
	}
}

const struct runtime_type v8_runtime_type = {
	.detect = detect,
	.size = sizeof(struct v8_runtime),
	.init = init,
	.deinit = deinit,
	.note_mapping = note_mapping,
	.poll = poll_collections,
	.flush = flush,
	.unwinder = &(const struct runtime_unwinder){begin_sample, owns, walk, leaf},
};
