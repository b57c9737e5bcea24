#include "record/runtime/hotspot/hotspot.h"

#include <errno.h>
#include <sys/param.h>

#include "format/base/cursor.h"
#include "format/base/map.h"
#include "format/elf/cpu.h"
#include "format/elf/rule.h"
#include "record/os/host.h"
#include "record/os/proc_files.h"
#include "record/os/remote.h"
#include "record/runtime/hotspot/blobs.h"
#include "record/runtime/hotspot/chunks.h"
#include "record/runtime/hotspot/class_files.h"
#include "record/runtime/hotspot/java_pcs.h"
#include "record/runtime/hotspot/jvm.h"
#include "record/runtime/hotspot/layout.h"
#include "record/runtime/hotspot/methods.h"
#include "record/runtime/hotspot/objects.h"
#include "record/runtime/hotspot/shenandoah.h"
#include "record/runtime/hotspot/step.h"
#include "record/runtime/hotspot/threads.h"
#include "record/runtime/runtime.h"

#define FALLBACK "its Java code is named only by libjvmti_oprofile.so or a perf map"

enum {
	/* How many wrong callers one walk may try. */
	MAX_RETRIES = 16,
	/* The wait for the JVM's first classes grows by this with each look. */
	OBJECT_PATIENCE_NS = 500 * 1000,
};

enum readiness {
	STARTING,
	READY,
	UNUSABLE
};

struct hotspot {
	struct jvm jvm;
	uint32_t pid;
	struct notes *warnings;
	struct hotspot_exports exports;
	enum readiness readiness;
	bool has_layout;
	uint64_t tried_ns;
	struct shenandoah shenandoah;
	bool has_objects;
	uint64_t next_objects_try_ns;
	unsigned object_tries;
	struct object_layout objects;
	struct java_threads threads;
};

static void give_up(struct hotspot *hotspot, const char *cause)
{
	hotspot->readiness = UNUSABLE;
	notes_add(hotspot->warnings,
		  "the JVM in process %u has a layout that opkit does not "
		  "recognise (%s): " FALLBACK,
		  hotspot->pid, cause);
}

struct hotspot *hotspot_create(const struct perf_record *record, const struct elf_file *file,
			       struct jit_image *image, struct notes *warnings)
{
	struct hotspot *hotspot = mem_zeroed(1, sizeof(*hotspot));
	*hotspot = (struct hotspot){.jvm.image = image, .pid = record->pid, .warnings = warnings};
	hotspot->jvm.memory.fd = proc_open_memory(record->pid);
	hotspot->jvm.memory.pid = hotspot->jvm.class_files.pid = record->pid;
	hotspot->jvm.memory.is_gone = hotspot->jvm.memory.fd < 0;
	if (hotspot->jvm.memory.is_gone && errno != ENOENT && errno != ESRCH) {
		hotspot->readiness = UNUSABLE;
		notes_add(warnings,
			  "the memory of the JVM in process %u may not be read (%s): " FALLBACK,
			  record->pid, strerror(errno));
	} else if (!hotspot_can_walk(file)) {
		give_up(hotspot, "its libjvm.so is unreadable, or not for x86-64");
	} else if (!hotspot_exports_find(file, &hotspot->exports)) {
		give_up(hotspot, "it lacks HotSpot's tables");
	} else {
		struct jvm *jvm = &hotspot->jvm;
		GElf_Shdr statics = {0};
		elf_file_section(file, ".bss", &statics);
		jvm->load_bias = runtime_load_bias(file, &record->mapping);
		jvm->data_start = (jvm->load_bias + statics.sh_addr) & ~UINT64_C(7);
		jvm->data_end = jvm->data_start + statics.sh_size;
	}
	return hotspot;
}

static void drop_cache(struct jvm_cache *cache)
{
	map_deinit(&cache->blob_by_addr);
	map_deinit(&cache->java_pc_by_addr);
	map_deinit(&cache->method_by_addr);
	map_deinit(&cache->class_by_pool);
	map_deinit(&cache->frame_by_bytecode);
	array_deinit(&cache->codelets);
	array_deinit(&cache->stubs);
	cache->newest_stub = 0;
	arena_deinit(&cache->arena);
}

void hotspot_destroy(struct hotspot *hotspot)
{
	if (!hotspot)
		return;
	drop_cache(&hotspot->jvm.cache);
	java_threads_deinit(&hotspot->threads);
	class_files_deinit(&hotspot->jvm.class_files);
	fd_close_at(&hotspot->jvm.memory.fd);
	free(hotspot);
}

void hotspot_begin_sample(struct hotspot *hotspot, uint64_t time_ns)
{
	struct jvm *jvm = &hotspot->jvm;
	jvm->sample_ns = time_ns;
	if (time_ns <= jvm->looked_ns)
		return;
	methods_check_unloading(jvm);
	jvm->looked_ns = MAX(host_time_ns(CLOCK_MONOTONIC), time_ns);
}

bool hotspot_trim(struct hotspot *hotspot)
{
	struct jvm *jvm = &hotspot->jvm;
	if (jvm->cache.arena.size <= MAX_CACHE_SIZE || jvm->memory.is_gone)
		return false;
	drop_cache(&jvm->cache);
	return true;
}

bool hotspot_is_starting(const struct hotspot *hotspot)
{
	return hotspot->readiness == STARTING;
}

static void read_heaps(struct jvm *jvm)
{
	bool has_one = jvm->layout.style == TABLES_BY_OFFSET;
	uint64_t list = jvm_fetch(jvm, 0, HEAPS);
	uint64_t items = has_one ? jvm->layout.at[HEAPS] : jvm_fetch(jvm, list, LIST_DATA);
	uint64_t count = has_one ? 1 : MIN(jvm_fetch(jvm, list, LIST_LENGTH), MAX_CODE_HEAPS);
	for (uint64_t i = 0; i < count; i++) {
		uint64_t heap = remote_number(&jvm->memory, items + i * sizeof(uint64_t), 8);
		uint64_t space = heap + jvm->layout.at[HEAP_MEMORY];
		struct code_heap found = {
			jvm_fetch(jvm, space, SPACE_START),
			jvm_fetch(jvm, space, SPACE_END),
			jvm_fetch(jvm, heap + jvm->layout.at[HEAP_SEGMENT_MAP], SPACE_START),
			(unsigned)jvm_fetch(jvm, heap, HEAP_SEGMENT_LOG),
		};
		if (found.start >= OPA_MAX_CONTENTS && found.segment_log >= 4 &&
		    found.segment_log <= 16)
			jvm->heaps[jvm->heap_count++] = found;
	}
}

static void find_unloads(struct hotspot *hotspot)
{
	struct jvm *jvm = &hotspot->jvm;
	AUTO(buffer_deinit) struct buffer bytes = {0};
	struct jvm_counters counters = {0};
	if (hotspot_read_counters(hotspot, &bytes))
		hsperfdata_parse(cursor_over(bytes.items, bytes.count), &counters);
	if (counters.unloaded_classes_at)
		jvm->unloads_addr =
			jvm_fetch(jvm, 0, COUNTERS_START) + counters.unloaded_classes_at;
	methods_check_unloading(jvm);
}

static void read_layout(struct hotspot *hotspot)
{
	struct jvm *jvm = &hotspot->jvm;
	if (hotspot->readiness != STARTING || hotspot->has_layout)
		return;
	struct error *error =
		hotspot_layout_read(&jvm->memory, &hotspot->exports, jvm->load_bias, &jvm->layout);
	hotspot->has_layout = true;
	if (error && !jvm->memory.is_gone)
		give_up(hotspot, error->message);
	error_destroy(error);
}

static void get_ready(struct hotspot *hotspot)
{
	struct jvm *jvm = &hotspot->jvm;
	read_layout(hotspot);
	/* The call stub is made after the code cache. */
	jvm->call_stub_return = jvm_fetch(jvm, 0, CALL_STUB_RETURN);
	if (hotspot->readiness == STARTING && jvm->call_stub_return) {
		struct remote_burst burst;
		remote_begin_burst(&jvm->memory, &burst);
		read_heaps(jvm);
		remote_end_burst(&jvm->memory);
		find_unloads(hotspot);
		hotspot->readiness = READY;
	}
	if (jvm->memory.is_gone) {
		hotspot->readiness = UNUSABLE;
		jvm->heap_count = 0;
		notes_add(hotspot->warnings,
			  "the JVM in process %u ended before it could be read: " FALLBACK,
			  hotspot->pid);
	}
}

void hotspot_prepare(struct hotspot *hotspot)
{
	if (hotspot->readiness == STARTING)
		get_ready(hotspot);
}

bool hotspot_owns(struct hotspot *hotspot, uint64_t addr)
{
	if (hotspot->readiness == STARTING && hotspot->tried_ns != hotspot->jvm.looked_ns) {
		hotspot->tried_ns = hotspot->jvm.looked_ns;
		get_ready(hotspot);
	}
	return jvm_heap_at(&hotspot->jvm, addr);
}

static bool has_objects(struct hotspot *hotspot)
{
	if (!hotspot->has_objects && hotspot->readiness == READY &&
	    hotspot->jvm.looked_ns >= hotspot->next_objects_try_ns) {
		hotspot->next_objects_try_ns =
			hotspot->jvm.looked_ns +
			++hotspot->object_tries * (uint64_t)OBJECT_PATIENCE_NS;
		hotspot->has_objects = object_layout_read(&hotspot->jvm, &hotspot->objects);
	}
	return hotspot->has_objects;
}

const struct java_process *hotspot_chunk_layout(struct hotspot *hotspot)
{
	return has_objects(hotspot) && hotspot->objects.process.tail ? &hotspot->objects.process
								     : NULL;
}

char *hotspot_thread_name(struct hotspot *hotspot, uint32_t id)
{
	return has_objects(hotspot)
		       ? java_threads_name(&hotspot->threads, &hotspot->jvm, &hotspot->objects, id)
		       : NULL;
}

struct opa_frame *hotspot_leaf(struct hotspot *hotspot, uint64_t addr)
{
	struct java_pc *java_pc = java_pc_at(&hotspot->jvm, addr, false);
	if (!java_pc)
		return NULL;
	bool is_prologue = addr - java_pc->blob->function.run_addr < java_pc->blob->prologue_size;
	return java_pc_frame(&hotspot->jvm, java_pc, !is_prologue);
}

bool hotspot_read_counters(struct hotspot *hotspot, struct buffer *ret)
{
	return jvm_read_counters(&hotspot->jvm, ret);
}

void hotspot_complete_counters(struct hotspot *hotspot, struct jvm_counters *counters)
{
	if (!counters->is_shenandoah)
		return;
	read_layout(hotspot);
	if (hotspot->readiness != UNUSABLE)
		shenandoah_count_pauses(&hotspot->shenandoah, &hotspot->jvm, counters);
}

/* A caller that has not been tried, and how many frames came before it. */
struct branch {
	struct position position;
	size_t depth;
};

/* The walk that holds is the first one that meets no flaw on its way out. */
static enum opa_unwind_status walk(struct jvm *jvm, const struct stack_copy *stack,
				   struct cursor chunks, const struct registers *registers,
				   struct position *at, struct frame_list *frames)
{
	struct branch untried[MAX_RETRIES];
	size_t untried_count = 0, retries = 0;
	for (size_t steps = 0; at->arrival != TO_NATIVE; steps++) {
		if (frames->count >= OPA_MAX_DEPTH || steps > 2 * OPA_MAX_DEPTH)
			return OPA_UNWIND_TOO_DEEP;
		struct step step;
		bool holds = hotspot_step(jvm, stack, registers, *at, &step);
		if (holds && step.frame)
			array_push(frames, step.frame);
		if (holds && step.caller_count) {
			for (size_t i = step.caller_count; --i > 0;)
				if (untried_count + i <= MAX_RETRIES)
					untried[untried_count++] =
						(struct branch){step.callers[i], frames->count};
			*at = step.callers[0];
		} else if (holds && step.unwind_status == OPA_UNWIND_FRAMES_ON_HEAP &&
			   at->arrival == FROM_JAVA && chunks_walk(jvm, chunks, frames, at)) {
			chunks.left = 0;
		} else if (holds && step.unwind_status != OPA_UNWIND_BAD_FRAME) {
			return step.unwind_status;
		} else if (untried_count && retries++ < MAX_RETRIES) {
			*at = untried[--untried_count].position;
			frames->count = untried[untried_count].depth;
		} else {
			return OPA_UNWIND_BAD_FRAME;
		}
	}
	return OPA_UNWIND_WHOLE;
}

/* Code that was first seen after the sample may have taken the place of the code that ran. */
static bool is_beyond_doubt(struct jvm *jvm, struct position at)
{
	const struct java_pc *java_pc = java_pc_at(jvm, at.pc, at.arrival != INTERRUPTED);
	return java_pc && (!jvm->has_freed_code || !java_pc->blob->method ||
			   java_pc->blob->first_seen_ns < jvm->sample_ns);
}

bool hotspot_walk(struct hotspot *hotspot, const struct stack_copy *stack, struct cursor chunks,
		  bool was_interrupted, struct registers *registers, struct frame_list *frames,
		  enum opa_unwind_status *status_ret)
{
	const struct cpu *cpu = &cpu_x86_64;
	/* What is left in these belongs to some inner frame. Nothing can be read through 0. */
	for (unsigned i = 0; i < RULE_MAX_REGISTERS; i++)
		if (!(registers->known >> i & 1))
			registers->values[i] = 0;
	const struct position first = {registers->pc, registers->values[cpu->stack_pointer],
				       registers->values[cpu->frame_pointer],
				       was_interrupted ? INTERRUPTED : FROM_NATIVE, NULL};
	struct position at = first;
	size_t depth = frames->count;
	blobs_begin_assuming(&hotspot->jvm);
	*status_ret = walk(&hotspot->jvm, stack, chunks, registers, &at, frames);
	if (!blobs_confirm_assumed(&hotspot->jvm)) {
		at = first;
		frames->count = depth;
		*status_ret = walk(&hotspot->jvm, stack, chunks, registers, &at, frames);
	}
	/* A flaw may show only some frames after the step that went wrong. */
	if (*status_ret == OPA_UNWIND_BAD_FRAME)
		frames->count = MIN(frames->count, depth + is_beyond_doubt(&hotspot->jvm, first));
	if (*status_ret != OPA_UNWIND_WHOLE)
		return false;
	registers->pc = at.pc;
	registers->values[cpu->stack_pointer] = at.sp;
	registers->values[cpu->frame_pointer] = at.fp;
	bool has_fp = at.fp || registers->known >> cpu->frame_pointer & 1;
	registers->known = 1U << cpu->stack_pointer | (uint32_t)has_fp << cpu->frame_pointer;
	return true;
}
