#include "record/runtime/runtime.h"

#include <errno.h>
#include <fnmatch.h>

#include "format/base/text.h"
#include "format/jit/protocol.h"

static bool is_libjvm(const struct image *image)
{
	return strcmp(path_base_name(image->stored.path), "libjvm.so") == 0;
}

bool image_is_jitdump(const struct image *image)
{
	return fnmatch("jit-*.dump", path_base_name(image->stored.path), 0) == 0;
}

bool runtime_is_hinted(const struct perf_mapping *mapping, const struct image *image)
{
	struct announcement announcement;
	/* The kernel's own pages have their names in brackets. */
	return (image->is_generated && mapping->path[0] != '[') || is_libjvm(image) ||
	       image_is_jitdump(image) || announcement_parse(mapping->path, &announcement);
}

struct runtime *runtime_create(struct runtime_context *context, uint32_t pid, const char *name,
			       const struct image *application, uint64_t seen_ns)
{
	struct runtime *runtime = mem_zeroed(1, sizeof(*runtime));
	runtime->context = context;
	runtime->number = ++context->runtimes_made;
	context->next_poll_ns = 0;
	context->origin->init_target(context->origin, &runtime->target, pid, seen_ns);
	AUTO_FREE char *path = mem_printf("%u.jo", pid);
	jit_image_init(&runtime->image, path, application ? application->stored.elf_machine : 0);
	if (runtime->target.root_fd >= 0)
		runtime->image.sampled.owner = runtime->image.named.owner =
			1ULL + runtime->target.uid;
	runtime->names = (struct late_names){
		.context = context, .image = &runtime->image, .runtime = runtime->number};
	readings_init(&runtime->readings, context);
	runtime->readings.heading =
		(struct opa_reading){.runtime = runtime->number, .pid = pid, .process_name = name};
	return runtime;
}

void runtime_add_code_file(struct runtime *runtime, const struct code_format *format, int fd,
			   const char *name)
{
	struct code_file *file = code_file_create(format, fd, name, &runtime->context->remarks);
	file->clock = runtime->target.clock;
	file->looked_ns = format == &perf_map_format ? runtime->target.had_no_map_ns : 0;
	late_names_add_file(&runtime->names, file);
}

void runtime_remark_unused(struct runtime *runtime, struct error *error)
{
	notes_add(&runtime->context->remarks, "%s; it is not used", error->message);
	error_destroy(error);
}

void runtime_look_for_perf_map(struct runtime *runtime, bool is_last)
{
	if (runtime->has_perf_map)
		return;
	AUTO_FREE char *path = mem_printf("/tmp/perf-%u.map", runtime->target.inner_pid);
	int fd;
	struct origin *origin = runtime->context->origin;
	struct error *error = origin->open_perf_map(origin, &runtime->target, path, &fd);
	runtime->has_perf_map = !error;
	if (!error)
		runtime_add_code_file(runtime, &perf_map_format, fd, path);
	else if (is_last && error->system_errno != ENOENT)
		runtime_remark_unused(runtime, error);
	else
		error_destroy(error);
}

bool runtime_has_names_to_pass_on(struct runtime *runtime)
{
	/* A JVM forks only to run another program. */
	if (runtime->hotspot)
		return false;
	runtime_look_for_perf_map(runtime, false);
	return runtime->names.files.count;
}

void runtime_inherit(struct runtime *runtime, const struct runtime *parent, uint64_t fork_ns)
{
	array_for_each(file, &parent->names.files) {
		struct code_file *copy = code_file_inherit(*file, fork_ns);
		if (copy)
			late_names_add_file(&runtime->names, copy);
	}
	array_for_each(inode, &parent->known_files)
		array_push(&runtime->known_files, *inode);
}

void runtime_end_archive(struct runtime *runtime, bool has_ended)
{
	if (runtime->names.segments.count)
		runtime_look_for_perf_map(runtime, true);
	late_names_settle(&runtime->names, has_ended);
	late_names_forget_samples(&runtime->names);
	if (!runtime->has_ended)
		readings_end_archive(&runtime->readings, &runtime->target, runtime->hotspot);
	runtime->has_ended |= has_ended;
}

void runtime_destroy(struct runtime *runtime)
{
	if (!runtime)
		return;
	if (runtime->context->writer)
		runtime_end_archive(runtime, true);
	readings_deinit(&runtime->readings);
	late_names_deinit(&runtime->names);
	hotspot_destroy(runtime->hotspot);
	target_deinit(&runtime->target);
	array_deinit(&runtime->known_files);
	free(runtime);
}

/* A scan of /proc shows the same mappings again. An inode's number passes on once it is closed. */
static bool is_first_sight(struct runtime *runtime, uint64_t inode, bool is_new)
{
	enum {
		REMEMBERED = 16
	};
	array_for_each(known, &runtime->known_files)
		if (*known == inode && !is_new)
			return false;
	if (runtime->known_files.count == REMEMBERED)
		runtime->known_files.count = 0;
	array_push(&runtime->known_files, inode);
	return true;
}

static struct error *open_announced(struct runtime *runtime,
				    const struct announcement *announcement,
				    const struct perf_record *record, bool is_new)
{
	int fd;
	TRY(target_open_announced(&runtime->target, announcement, record->mapping.pinned_fd, &fd));
	if (strcmp(announcement->kind, SIDE_FILE_CODE) == 0) {
		AUTO_FREE char *name =
			mem_printf("the agent's file in process %u", runtime->target.pid);
		runtime_add_code_file(runtime, &jitdump_format, fd, name);
	} else if (strcmp(announcement->kind, SIDE_FILE_LOCKS) == 0) {
		uint64_t start_ns =
			runtime->has_code_area ? record->time_ns : runtime->readings.jvm_start_ns;
		readings_add_locks(&runtime->readings, fd, is_new ? start_ns : 0);
	} else if (strcmp(announcement->kind, SIDE_FILE_CALLS) == 0) {
		readings_add_calls(&runtime->readings, fd, is_new);
	} else {
		close(fd);
	}
	return NULL;
}

static struct error *open_jitdump(struct runtime *runtime, const struct perf_mapping *mapping)
{
	int fd;
	TRY(target_open_mapped(&runtime->target, mapping, &fd));
	runtime_add_code_file(runtime, &jitdump_format, fd, mapping->path);
	return NULL;
}

void runtime_note_mapping(struct runtime *runtime, const struct perf_record *record,
			  const struct image *image, bool is_new)
{
	const struct perf_mapping *mapping = &record->mapping;
	struct announcement announcement;
	struct error *error = NULL;
	if (announcement_parse(mapping->path, &announcement)) {
		if (is_first_sight(runtime, announcement.inode, is_new))
			error = open_announced(runtime, &announcement, record, is_new);
	} else if (image_is_jitdump(image)) {
		if (is_first_sight(runtime, mapping->inode, is_new))
			error = open_jitdump(runtime, mapping);
	} else if (is_libjvm(image) && !runtime->hotspot) {
		runtime->hotspot =
			hotspot_create(record, image->binary ? image->binary->file : NULL,
				       &runtime->image, &runtime->context->remarks);
		runtime->readings.jvm_start_ns = is_new ? record->time_ns : 0;
		if (!is_new)
			hotspot_prepare(runtime->hotspot);
	} else if (runtime->hotspot && image->is_generated && !runtime->has_code_area &&
		   mapping->size > (uint64_t)getpagesize()) {
		/* Before its code cache, a JVM tries out a single executable page. */
		runtime->has_code_area = true;
		/* Its counter file has been made by now, and it may end before the next poll. */
		runtime_read_counters(runtime);
	}
	if (error)
		runtime_remark_unused(runtime, error);
}

void runtime_note_stack(struct runtime *runtime, const struct frame_list *frames, uint64_t time_ns)
{
	bool is_leaf = true;
	array_for_each(frame, frames) {
		const struct opa_image *image = (*frame)->function->image;
		uint64_t addr;
		if (image->kind == OPA_IMAGE_ANONYMOUS &&
		    code_layout_to_addr(image->layout, (*frame)->offset, &addr))
			late_names_note(&runtime->names, addr, time_ns, is_leaf);
		is_leaf = false;
	}
}

void runtime_read_counters(struct runtime *runtime)
{
	if (runtime->hotspot && !runtime->has_ended)
		readings_poll(&runtime->readings, &runtime->target, runtime->hotspot);
}

void runtime_settle(struct runtime *runtime)
{
	if (runtime->hotspot)
		hotspot_trim(runtime->hotspot);
	if (runtime->names.segments.count)
		runtime_look_for_perf_map(runtime, false);
	late_names_settle(&runtime->names, false);
	runtime->context->next_poll_ns = 0;
}
