#include "record/runtime/hotspot/exact_java.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>

#include "format/base/buffer.h"
#include "format/base/text.h"
#include "format/elf/elf_file.h"
#include "record/images/mapped_file.h"
#include "record/os/proc_files.h"
#include "record/os/remote.h"
#include "record/runtime/hotspot/debug_flag.h"
#include "record/runtime/hotspot/hotspot.h"
#include "record/runtime/hotspot/layout.h"
#include "record/runtime/runtime.h"

enum {
	/* Only lost records, or programs that load libjvm.so and never start it, come near this. */
	MAX_STARTING = 256
};

/* It has mapped libjvm.so, but has not been seen with a code cache. */
struct starting_jvm {
	uint32_t pid;
	struct hotspot_exports exports;
	uint64_t load_bias, code_start;
	uint64_t data_start, data_end; /* the segments that the file marks as writable */
	struct hotspot_layout layout;
	bool has_layout;
};

void exact_java_deinit(struct exact_java *exact)
{
	array_for_each(jvm, &exact->jvms)
		free(*jvm);
	array_deinit(&exact->jvms);
	notes_deinit(&exact->warnings);
}

static void forget(struct exact_java *exact, struct starting_jvm **jvm)
{
	free(*jvm);
	array_remove(&exact->jvms, jvm);
}

/* Files, on the other hand, are also mapped before libjvm.so has been relocated. */
static bool may_be_code_cache(const struct perf_mapping *mapping)
{
	return text_starts_with(mapping->path, "//anon") ||
	       text_starts_with(mapping->path, "/anon_hugepage") ||
	       text_starts_with(mapping->path, "[anon:");
}

static void find_data(struct starting_jvm *jvm, const struct elf_file *file)
{
	jvm->data_start = UINT64_MAX;
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_W))
			continue;
		uint64_t start = jvm->load_bias + segment.p_vaddr;
		jvm->data_start = MIN(jvm->data_start, start);
		jvm->data_end = MAX(jvm->data_end, start + segment.p_memsz);
	}
}

/* The pipeline warns of a JVM that cannot be read or is not recognised, here and below. */
static void add_jvm(struct exact_java *exact, const struct perf_record *record)
{
	struct elf_file *file;
	error_destroy(mapped_file_open(record, record->mapping.path, &file));
	struct starting_jvm jvm = {.pid = record->pid, .code_start = record->mapping.start};
	if (hotspot_can_walk(file) && hotspot_exports_find(file, &jvm.exports)) {
		jvm.load_bias = runtime_load_bias(file, &record->mapping);
		find_data(&jvm, file);
		if (exact->jvms.count == MAX_STARTING)
			forget(exact, exact->jvms.items);
		array_push(&exact->jvms, memcpy(mem_zeroed(1, sizeof(jvm)), &jvm, sizeof(jvm)));
	}
	elf_file_destroy(file);
}

/* By the time that its memory was opened, the pid may have meant another process or program. */
static bool still_maps_libjvm(const struct starting_jvm *jvm)
{
	AUTO(buffer_deinit) struct buffer maps = {0};
	if (!proc_read(jvm->pid, "maps", &maps))
		return false;
	struct proc_mapping found;
	for (char *rest = (char *)maps.items; proc_next_mapping(&rest, &found);)
		if (jvm->code_start - found.mapping.start < found.mapping.size)
			return path_is_libjvm(found.mapping.path);
	return false;
}

static struct error *turn_on_flag(const struct starting_jvm *jvm)
{
	/* The checks go through the descriptor that writes, so both mean one address space. */
	AUTO_FREE char *path = mem_printf("/proc/%u/mem", jvm->pid);
	AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return errno == ENOENT || errno == ESRCH ? NULL
							 : error_from_errno("cannot open %s", path);
	struct remote memory = {.fd = fd, .pid = jvm->pid};
	struct debug_flag flag;
	bool is_found = debug_flag_find(&memory, &jvm->layout, &flag) &&
			jvm->data_start <= flag.addr && flag.addr < jvm->data_end;
	if (!still_maps_libjvm(jvm))
		return NULL;
	if (!is_found)
		return error_create("the JVM in process %u has no such flag", jvm->pid);
	if (flag.is_default && !flag.is_on && pwrite(fd, "\1", 1, (off_t)flag.addr) < 0)
		return error_from_errno("cannot write %s", path);
	return NULL;
}

/* Returns whether there is nothing more to do for it. */
static bool try_jvm(struct exact_java *exact, struct starting_jvm *jvm)
{
	AUTO_CLOSE int fd = proc_open_memory(jvm->pid);
	if (fd < 0)
		return true;
	struct remote memory = {.fd = fd, .pid = jvm->pid};
	if (!jvm->has_layout) {
		struct error *error =
			hotspot_layout_read(&memory, &jvm->exports, jvm->load_bias, &jvm->layout);
		jvm->has_layout = !error;
		error_destroy(error);
	}
	if (!jvm->has_layout)
		return true;
	/* The code cache is made after the arguments are parsed, and before anything is compiled.
	 */
	uint64_t heaps = layout_fetch(&jvm->layout, &memory, 0, HEAPS);
	if (!layout_fetch(&jvm->layout, &memory, heaps, LIST_LENGTH))
		return false;
	struct error *error = turn_on_flag(jvm);
	if (error)
		notes_add_warning(&exact->warnings, error, "DebugNonSafepoints was not turned on");
	return true;
}

void exact_java_observe(void *exact_java, const struct perf_record *record)
{
	struct exact_java *exact = exact_java;
	if (record->kind == RECORDED_SAMPLE)
		return;
	bool is_mapping = record->kind == RECORDED_MAPPING;
	array_for_each(jvm, &exact->jvms) {
		if ((*jvm)->pid != record->pid)
			continue;
		bool has_ended = (record->kind == RECORDED_EXIT && record->tid == record->pid) ||
				 (record->kind == RECORDED_NAME && record->name.by_exec);
		if (has_ended ||
		    (is_mapping && may_be_code_cache(&record->mapping) && try_jvm(exact, *jvm)))
			forget(exact, jvm);
		return;
	}
	if (is_mapping && path_is_libjvm(record->mapping.path))
		add_jvm(exact, record);
}

void exact_java_report(struct exact_java *exact, struct notes *notes)
{
	for (const char *text; (text = notes_take(&exact->warnings));)
		notes_add(notes, "%s", text);
}
