#include "record/runtime/hotspot/hotspot_runtime.h"

#include <unistd.h>

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/jit/protocol.h"
#include "record/bpf/kernel/java.h"
#include "record/bpf/sampling.h"
#include "record/images/image.h"
#include "record/os/proc_files.h"
#include "record/runtime/archive_sink.h"
#include "record/runtime/hotspot/counter_reader.h"
#include "record/runtime/hotspot/hotspot.h"
#include "record/runtime/side_files.h"
#include "record/stream/perf_record.h"
#include "record/unwind/registers.h"
#include "record/unwind/unwind.h"

enum {
	COUNTER_INTERVAL_NS = 50 * 1000 * 1000
};

struct hotspot_runtime {
	struct runtime base;
	struct hotspot *hotspot; /* NULL until libjvm.so is seen; /proc may list an agent first */
	struct counter_reader counters;
	struct seen_files seen;
	bool has_code_cache, has_exited, copies_chunks;
};

static struct hotspot_runtime *state_of(struct runtime *runtime)
{
	return (struct hotspot_runtime *)runtime;
}

static bool announces_counts(const struct perf_mapping *mapping, struct announcement *ret)
{
	return announcement_parse(mapping->path, ret) &&
	       (strcmp(ret->kind, SIDE_FILE_LOCKS) == 0 || strcmp(ret->kind, SIDE_FILE_CALLS) == 0);
}

static bool detect(const struct perf_mapping *mapping, const struct image *image)
{
	struct announcement announcement;
	return path_is_libjvm(image->stored.path) || announces_counts(mapping, &announcement);
}

static void init(struct runtime *runtime)
{
	const struct runtime_process *process = runtime->process;
	struct counter_reader *counters = &state_of(runtime)->counters;
	counter_reader_init(counters, process->sink);
	counters->heading = (struct opa_reading){.runtime = process->number,
						 .pid = process->files.pid,
						 .process_name = process->name};
}

static void deinit(struct runtime *runtime)
{
	if (state_of(runtime)->copies_chunks)
		bpf_sampling_set_jvm(runtime->context, runtime->process->files.pid, NULL);
	counter_reader_deinit(&state_of(runtime)->counters);
	hotspot_destroy(state_of(runtime)->hotspot);
}

static uint64_t poll_counters(struct runtime *runtime, uint64_t now_ns)
{
	struct hotspot_runtime *state = state_of(runtime);
	if (state->hotspot && !state->has_exited)
		counter_reader_poll(&state->counters, &runtime->process->files, state->hotspot);
	return runtime_next_poll(now_ns, COUNTER_INTERVAL_NS);
}

static struct error *open_counts(struct hotspot_runtime *state,
				 const struct announcement *announcement,
				 const struct perf_record *record, bool is_new)
{
	if (!seen_files_add(&state->seen, announcement->inode, is_new))
		return NULL;
	int fd;
	TRY(side_files_open_announced(&state->base.process->files, announcement,
				      record->mapping.pinned_fd, &fd));
	uint64_t start_ns = state->has_code_cache ? record->time_ns : state->counters.jvm_start_ns;
	if (strcmp(announcement->kind, SIDE_FILE_LOCKS) == 0)
		counter_reader_add_locks(&state->counters, fd, is_new ? start_ns : 0);
	else
		counter_reader_add_calls(&state->counters, fd, is_new);
	return NULL;
}

static void start_jvm(struct hotspot_runtime *state, const struct perf_record *record,
		      const struct image *libjvm, bool is_new)
{
	struct runtime_process *process = state->base.process;
	state->hotspot = hotspot_create(record, libjvm->binary ? libjvm->binary->file : NULL,
					&process->image, &process->sink->warnings);
	process->is_read_by_walks = process->has_sole_runtime = true;
	state->counters.jvm_start_ns = is_new ? record->time_ns : 0;
	if (!is_new)
		hotspot_prepare(state->hotspot);
}

static void note_mapping(struct runtime *runtime, const struct perf_record *record,
			 const struct image *image, bool is_new)
{
	struct hotspot_runtime *state = state_of(runtime);
	struct announcement announcement;
	if (announces_counts(&record->mapping, &announcement)) {
		struct error *error = open_counts(state, &announcement, record, is_new);
		if (error)
			archive_sink_warn_unused(runtime->process->sink, error);
	} else if (!state->hotspot) {
		if (path_is_libjvm(image->stored.path))
			start_jvm(state, record, image, is_new);
	} else if (!state->has_code_cache && mapping_is_generated_code(&record->mapping, image) &&
		   record->mapping.size > (uint64_t)getpagesize()) {
		/* Before its code cache, a JVM tries out a single executable page. */
		state->has_code_cache = true;
		/* Its counter file has been made by now, and it may end before the next poll. */
		poll_counters(runtime, record->time_ns);
	}
}

static void flush(struct runtime *runtime)
{
	if (state_of(runtime)->hotspot)
		runtime->process->forgettings += hotspot_trim(state_of(runtime)->hotspot);
}

static void end_archive(struct runtime *runtime, bool has_exited)
{
	struct hotspot_runtime *state = state_of(runtime);
	if (!state->has_exited)
		counter_reader_end_archive(&state->counters, &runtime->process->files,
					   state->hotspot);
	state->has_exited |= has_exited;
}

static void begin_sample(struct runtime *runtime, const struct perf_record *sample)
{
	struct hotspot_runtime *state = state_of(runtime);
	if (!state->hotspot)
		return;
	hotspot_begin_sample(state->hotspot, sample->time_ns);
	const struct java_process *layout = runtime->context && !state->copies_chunks
						    ? hotspot_chunk_layout(state->hotspot)
						    : NULL;
	if (layout)
		bpf_sampling_set_jvm(runtime->context, runtime->process->files.pid, layout);
	state->copies_chunks |= layout != NULL;
}

static char *name_thread(struct runtime *runtime, uint32_t tid)
{
	const struct side_files *files = &runtime->process->files;
	AUTO(buffer_deinit) struct buffer status = {0};
	uint32_t id = tid;
	if (files->inner_pid != files->pid && proc_read(tid, "status", &status))
		proc_status_number(&status, "NSpid", &id);
	return state_of(runtime)->hotspot ? hotspot_thread_name(state_of(runtime)->hotspot, id)
					  : NULL;
}

static bool owns(struct runtime *runtime, const struct image *image, uint64_t addr,
		 bool *has_missed)
{
	struct hotspot *hotspot = state_of(runtime)->hotspot;
	if (!hotspot || !image->is_generated)
		return false;
	if (!has_missed || !hotspot_is_starting(hotspot))
		return hotspot_owns(hotspot, addr);
	*has_missed = true;
	return false;
}

static bool walk(struct runtime *runtime, const struct runtime_walk *own,
		 struct registers *registers, struct frame_list *frames,
		 enum opa_unwind_status *status_ret)
{
	return hotspot_walk(state_of(runtime)->hotspot, own->stack, own->runtime_data,
			    own->was_interrupted, registers, frames, status_ret);
}

static struct opa_frame *leaf(struct runtime *runtime, uint64_t addr)
{
	return hotspot_leaf(state_of(runtime)->hotspot, addr);
}

static const struct runtime_unwinder unwinder = {begin_sample, owns, walk, leaf};

const struct runtime_type hotspot_runtime_type = {
	.detect = detect,
	.size = sizeof(struct hotspot_runtime),
	.init = init,
	.deinit = deinit,
	.note_mapping = note_mapping,
	.poll = poll_counters,
	.flush = flush,
	.end_archive = end_archive,
	.unwinder = &unwinder,
	.name_thread = name_thread,
};
