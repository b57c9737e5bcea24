#include "record/opimport/perf/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include "format/base/buffer.h"
#include "format/base/file.h"
#include "format/base/identity.h"
#include "format/base/text.h"
#include "format/elf/elf_file.h"
#include "record/os/host.h"
#include "record/pipeline/pipeline.h"
#include "record/pipeline/tasks.h"
#include "record/runtime/jitdump/jitdump_runtime.h"
#include "record/runtime/runtime.h"
#include "record/runtime/side_files.h"

/* perf's clock is the scheduler's, which starts near CLOCK_MONOTONIC and drifts from it. */
enum {
	CLOCK_OFFSET_NS = 1000000000,
	CLOCK_DRIFT_ONE_IN = 20000,
};

/* Nothing in the recording happened after this. */
static uint64_t written_unix_ns(const struct perf_machine *machine)
{
	const struct stat *input = &machine->header->input;
	return S_ISREG(input->st_mode) ? timespec_to_ns(input->st_mtim)
				       : host_time_ns(CLOCK_REALTIME);
}

/* The latest that it can have been. The records that perf makes up at the start have no time. */
static uint64_t latest_unix_ns(const struct perf_machine *machine, uint64_t time_ns)
{
	time_ns = MAX(time_ns, machine->start_ns);
	uint64_t converted = machine->clock_zero_unix_ns + time_ns + machine->clock_error_ns;
	return time_ns ? MIN(converted, written_unix_ns(machine)) : written_unix_ns(machine);
}

/* An inode's number is soon used again, but not with the same generation. */
static bool has_recorded_inode(const struct perf_machine *machine,
			       const struct perf_mapping *mapping, int fd,
			       const struct stat *status)
{
	/* On overlayfs and btrfs, stat() gives a made-up device, and the kernel's records another.
	 */
	if (status->st_ino != mapping->inode ||
	    (status->st_dev != mapping->device && major(status->st_dev)))
		return false;
	union {
		long room;
		uint32_t value;
	} generation = {0};
	if (mapping->generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0)
		return generation.value == mapping->generation && machine->may_be_this_host;
	return machine->is_this_host;
}

/* Places that the user has named come first. */
static struct elf_file *open_vouched(const struct elf_search *search, const char *path)
{
	struct elf_file *file = NULL;
	array_for_each(directory, &search->directories) {
		const char *ends[] = {path, path_base_name(path)};
		for (size_t i = 0; i < COUNT_OF(ends) && !file; i++) {
			AUTO_FREE char *joined = mem_printf("%s/%s", *directory, ends[i]);
			error_destroy(elf_file_open(joined, &file));
		}
	}
	AUTO_FREE char *rooted = mem_printf("%s%s", search->root ? search->root : "", path);
	if (!file)
		error_destroy(elf_file_open(rooted, &file));
	if (file)
		file->is_vouched_for = true;
	return file;
}

static struct error *open_by_inode(struct perf_machine *machine, const struct perf_record *record,
				   const char *path, struct elf_file **ret)
{
	struct elf_file *file = NULL;
	if (machine->may_be_this_host && record->mapping.inode)
		error_destroy(elf_file_open(path, &file));
	if (file && has_recorded_inode(machine, &record->mapping, file->fd, &file->status) &&
	    timespec_to_ns(file->status.st_ctim) < latest_unix_ns(machine, record->time_ns)) {
		*ret = file;
		return NULL;
	}
	elf_file_destroy(file);
	*ret = machine->trusts_binaries ? open_vouched(&machine->search, path) : NULL;
	if (*ret)
		return NULL;
	return error_create(
		"perf recorded no build-id for it, and %s (perf record --buildid-mmap "
		"records them all; opimport --trust-binaries takes the file that is here)",
		machine->is_this_host ? "no file here is provably the same"
				      : "may have run on another machine");
}

static uint64_t earliest_unix_ns(const struct perf_machine *machine, uint64_t time_ns)
{
	return machine->clock_zero_unix_ns + MAX(time_ns, machine->start_ns) -
	       machine->clock_error_ns;
}

void perf_machine_check_build_id(const struct perf_machine *machine, struct perf_record *record)
{
	struct perf_mapping *mapping = &record->mapping;
	if (!machine->is_this_boot || !mapping->inode || mapping->build_id.kind == IDENTITY_NONE)
		return;
	struct stat status = {0};
	AUTO_CLOSE int fd = -1;
	error_destroy(file_open_regular(mapping->path, &status, &fd));
	uint64_t changed_ns = timespec_to_ns(status.st_mtim);
	if (fd >= 0 && changed_ns > earliest_unix_ns(machine, 0) &&
	    changed_ns <= written_unix_ns(machine) &&
	    (changed_ns > latest_unix_ns(machine, record->time_ns) ||
	     !has_recorded_inode(machine, mapping, fd, &status)))
		mapping->build_id = (struct identity){0};
}

static struct elf_file *open_build(const char *path, const struct identity *id)
{
	struct elf_file *file = NULL;
	if (path)
		error_destroy(elf_file_open(path, &file));
	if (file && identity_matches(&file->identity, id))
		return file;
	elf_file_destroy(file);
	return NULL;
}

/* perf keeps copies of the binaries that had samples. Old versions have no directory for each. */
static struct elf_file *open_in_perfs_cache(const struct identity *id)
{
	const char *directory = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
	if (!directory && !home)
		return NULL;
	AUTO_FREE char *place = build_id_path(id, "");
	AUTO_FREE char *entry = mem_printf("%s%s/%s", directory ? directory : home,
					   directory ? "" : "/.debug", place);
	AUTO_FREE char *inside = mem_printf("%s/elf", entry);
	return open_build(file_is_directory(entry) ? inside : entry, id);
}

/* Searches can be long, and every run of a program asks again. */
static struct elf_file *find_build(struct perf_machine *machine, const char *path,
				   const struct identity *id)
{
	AUTO(buffer_deinit) struct buffer key = {0};
	buffer_put_bytes(&key, id, sizeof(*id));
	buffer_put_string(&key, path);
	uint32_t number = intern(&machine->sought, key.items, key.count);
	if (number < machine->found_paths.count)
		return open_build(machine->found_paths.items[number], id);
	struct elf_file *file = elf_search_image(&machine->search, path, id);
	if (!file)
		file = open_in_perfs_cache(id);
	array_push(&machine->found_paths, file ? mem_strdup(file->path) : NULL);
	return file;
}

static struct error *open_mapped(void *context, const struct perf_record *record, const char *path,
				 struct elf_file **ret)
{
	struct perf_machine *machine = context;
	if (record->mapping.build_id.kind == IDENTITY_NONE)
		return open_by_inode(machine, record, path, ret);
	*ret = find_build(machine, path, &record->mapping.build_id);
	return *ret ? NULL
		    : error_create("the build that perf recorded was not found (see --image-path)");
}

static void read_vdso(void *context, const struct perf_record *record, struct buffer *ret)
{
	const struct identity *id = &record->mapping.build_id;
	if (!perf_mapping_is_wide(&record->mapping))
		return;
	host_read_vdso(ret);
	struct elf_file *ours = NULL;
	if (ret->count)
		error_destroy(elf_file_from_memory("[vdso]", ret->items, ret->count, &ours));
	if (!ours || !(id->kind == IDENTITY_NONE ? ((struct perf_machine *)context)->is_this_kernel
						 : identity_matches(&ours->identity, id)))
		ret->count = 0;
	elf_file_destroy(ours);
}

/* Nothing more can be learnt. perf lists no mappings for kernel threads, nor for its own child. */
static void scan_process(struct pipeline *pipeline, struct process *process)
{
	(void)pipeline;
	process->is_kernel_thread = !process->space.mappings.count && !process->is_in_exec &&
				    process->name[0] != ':' &&
				    !text_starts_with(process->name, "perf");
}

static void init_side_files(void *context, struct side_files *files, uint32_t pid, uint64_t seen_ns)
{
	const struct perf_machine *machine = context;
	*files = (struct side_files){.pid = pid, .inner_pid = pid, .root_fd = -1, .tmp_fd = -1};
	files->start_unix_ns = earliest_unix_ns(machine, seen_ns);
}

static bool is_trusted_owner(const struct perf_machine *machine, uid_t uid)
{
	return !uid || uid == geteuid() || uid == machine->header->input.st_uid;
}

/* A map has no times, so it must not be from before or after what is known of its process. */
static struct error *open_perf_map(struct side_files *files, const char *path, int *fd_ret)
{
	const struct perf_machine *machine = files->access->context;
	struct stat status;
	errno = ENOENT;
	if (!machine->is_this_boot || lstat(path, &status) != 0)
		return error_from_errno("cannot open %s", path);
	if (!S_ISREG(status.st_mode) || status.st_nlink > 1 ||
	    !is_trusted_owner(machine, status.st_uid))
		return error_create("%s is a link, or another user's file", path);
	uint64_t changed_ns = timespec_to_ns(status.st_mtim);
	if (changed_ns < files->start_unix_ns ||
	    changed_ns > latest_unix_ns(machine, machine->now_ns))
		return error_create("%s was last written before or after perf saw its process",
				    path);
	return file_open_regular(path, &status, fd_ret);
}

static struct error *open_jitdump(struct side_files *files, const struct perf_mapping *mapping,
				  int *fd_ret)
{
	const struct perf_machine *machine = files->access->context;
	const struct perf_event_attr *attr = &machine->header->events.items->attr;
	if (!attr->use_clockid || attr->clockid != CLOCK_MONOTONIC)
		return error_create(
			"%s is on another clock than the samples (see perf record -k mono)",
			mapping->path);
	struct stat status;
	if (machine->is_this_boot) {
		TRY(file_open_regular(mapping->path, &status, fd_ret));
		if (has_recorded_inode(machine, mapping, *fd_ret, &status))
			return NULL;
		close(*fd_ret);
	}
	return error_create("%s is not provably the file that was recorded (see perf inject --jit)",
			    mapping->path);
}

/* The process has gone, and with it what a JVM had in memory. */
static const struct runtime_type *const runtime_types[] = {&jitdump_runtime_type, NULL};

void perf_machine_init(struct perf_machine *machine, const struct perf_header *header,
		       const struct elf_search *search)
{
	*machine = (struct perf_machine){.header = header, .search = *search};
	machine->machine = (struct machine){
		.images = {machine, open_mapped, read_vdso},
		.side_files = {.context = machine,
			       .init = init_side_files,
			       .open_perf_map = open_perf_map,
			       .open_jitdump = open_jitdump},
		.runtime_types = runtime_types,
		.scan_process = scan_process,
	};
}

void perf_machine_deinit(struct perf_machine *machine)
{
	array_for_each(path, &machine->found_paths)
		free(*path);
	array_deinit(&machine->found_paths);
	interner_deinit(&machine->sought);
}

void perf_machine_begin(struct perf_machine *machine, uint64_t start_ns)
{
	const struct perf_header *header = machine->header;
	struct utsname here;
	uname(&here);
	machine->start_ns = start_ns;
	machine->is_this_host = strcmp(header->recording.host, here.nodename) == 0;
	machine->may_be_this_host = machine->is_this_host || !*header->recording.host;

	uint64_t unix_ns = host_time_ns(CLOCK_REALTIME);
	bool is_exact = header->clock_unix_ns;
	machine->clock_zero_unix_ns = is_exact ? header->clock_unix_ns - header->clock_ns
					       : unix_ns - host_time_ns(CLOCK_MONOTONIC);
	machine->clock_error_ns = CLOCK_OFFSET_NS + (is_exact ? 0 : start_ns / CLOCK_DRIFT_ONE_IN);

	struct identity recorded = perf_header_build_id(header, PERF_KERNEL_NAME);
	struct identity running = host_kernel_build_id();
	bool has_this_build = identity_matches(&recorded, &running);
	uint64_t boot_unix_ns = unix_ns - host_time_ns(CLOCK_BOOTTIME);
	uint64_t start_unix_ns = machine->clock_zero_unix_ns + start_ns;
	machine->is_this_boot = machine->is_this_host &&
				(has_this_build || recorded.kind == IDENTITY_NONE) &&
				strcmp(header->recording.kernel_release, here.release) == 0 &&
				latest_unix_ns(machine, start_ns) > boot_unix_ns &&
				start_unix_ns < unix_ns + machine->clock_error_ns;
	machine->is_this_kernel = has_this_build || machine->is_this_boot;
}

uint64_t perf_machine_start_unix_ns(const struct perf_machine *machine)
{
	const struct perf_header *header = machine->header;
	if (header->clock_unix_ns || (machine->is_this_boot && machine->start_ns))
		return MIN(machine->clock_zero_unix_ns + machine->start_ns,
			   header->clock_unix_ns ? UINT64_MAX : written_unix_ns(machine));
	uint64_t end_ns = written_unix_ns(machine);
	return end_ns - MIN(header->last_sample_ns - header->first_sample_ns, end_ns);
}
