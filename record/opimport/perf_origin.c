#include "record/opimport/perf_origin.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include "format/base/file.h"
#include "format/base/text.h"
#include "record/host.h"
#include "record/tasks.h"

/* perf's clock is the scheduler's, which starts near CLOCK_MONOTONIC and drifts from it. */
enum {
	CLOCK_OFFSET_NS = 1000000000,
	CLOCK_DRIFT_ONE_IN = 20000,
};

static uint64_t to_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* Nothing in the recording happened after this. */
static uint64_t written_unix_ns(const struct perf_origin *origin)
{
	const struct stat *input = &origin->header->input;
	return S_ISREG(input->st_mode) ? to_ns(input->st_mtim) : host_time_ns(CLOCK_REALTIME);
}

/* The latest that it can have been. The records that perf makes up at the start have no time. */
static uint64_t latest_unix_ns(const struct perf_origin *origin, uint64_t time_ns)
{
	time_ns = MAX(time_ns, origin->start_ns);
	uint64_t converted = origin->clock_zero_unix_ns + time_ns + origin->clock_error_ns;
	return time_ns ? MIN(converted, written_unix_ns(origin)) : written_unix_ns(origin);
}

/* An inode's number is soon used again, but not with the same generation. */
static bool has_recorded_inode(const struct perf_origin *origin, const struct perf_mapping *mapping,
			       int fd, const struct stat *status)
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
		return generation.value == mapping->generation && origin->may_be_this_host;
	return origin->is_this_host;
}

static struct error *open_by_inode(struct perf_origin *origin, const struct perf_record *record,
				   const char *path, struct elf_file **ret)
{
	struct elf_file *file = NULL;
	if (origin->may_be_this_host && record->mapping.inode)
		error_destroy(elf_file_open(path, &file));
	if (file && has_recorded_inode(origin, &record->mapping, file->fd, &file->status) &&
	    to_ns(file->status.st_ctim) < latest_unix_ns(origin, record->time_ns)) {
		*ret = file;
		return NULL;
	}
	elf_file_destroy(file);
	return error_create("perf recorded no build-id for it, and %s (perf record --buildid-mmap "
			    "records them all)",
			    origin->is_this_host ? "no file here is provably the same"
						 : "may have run on another machine");
}

static uint64_t earliest_unix_ns(const struct perf_origin *origin, uint64_t time_ns)
{
	return origin->clock_zero_unix_ns + MAX(time_ns, origin->start_ns) - origin->clock_error_ns;
}

void perf_origin_check_build_id(const struct perf_origin *origin, struct perf_record *record)
{
	struct perf_mapping *mapping = &record->mapping;
	if (!origin->is_this_boot || !mapping->inode || mapping->build_id.kind == IDENTITY_NONE)
		return;
	struct stat status = {0};
	AUTO_CLOSE int fd = -1;
	error_destroy(file_open_regular(mapping->path, &status, &fd));
	uint64_t changed_ns = to_ns(status.st_mtim);
	if (fd >= 0 && changed_ns > earliest_unix_ns(origin, 0) &&
	    changed_ns <= written_unix_ns(origin) &&
	    (changed_ns > latest_unix_ns(origin, record->time_ns) ||
	     !has_recorded_inode(origin, mapping, fd, &status)))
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
static struct elf_file *find_build(struct perf_origin *origin, const char *path,
				   const struct identity *id)
{
	AUTO(buffer_deinit) struct buffer key = {0};
	buffer_put_bytes(&key, id, sizeof(*id));
	buffer_put_string(&key, path);
	uint32_t number = intern(&origin->sought, key.items, key.count);
	if (number < origin->found_paths.count)
		return open_build(origin->found_paths.items[number], id);
	struct elf_file *file = elf_search_image(&origin->search, path, id);
	if (!file)
		file = open_in_perfs_cache(id);
	array_push(&origin->found_paths, file ? mem_strdup(file->path) : NULL);
	return file;
}

static struct error *open_mapped(struct origin *base, const struct perf_record *record,
				 const char *path, struct elf_file **ret)
{
	struct perf_origin *origin = (struct perf_origin *)base;
	if (record->mapping.build_id.kind == IDENTITY_NONE)
		return open_by_inode(origin, record, path, ret);
	*ret = find_build(origin, path, &record->mapping.build_id);
	return *ret ? NULL
		    : error_create("the build that perf recorded was not found (see --image-path)");
}

static void read_vdso(struct origin *base, const struct perf_record *record, struct buffer *ret)
{
	const struct identity *id = &record->mapping.build_id;
	if (!perf_mapping_is_wide(&record->mapping))
		return;
	host_read_vdso(ret);
	struct elf_file *ours = NULL;
	if (ret->count)
		error_destroy(elf_file_from_memory("[vdso]", ret->items, ret->count, &ours));
	if (!ours || !(id->kind == IDENTITY_NONE ? ((struct perf_origin *)base)->is_this_kernel
						 : identity_matches(&ours->identity, id)))
		ret->count = 0;
	elf_file_destroy(ours);
}

/* Nothing more can be learnt. perf lists no mappings for kernel threads, nor for its own child. */
static void scan_process(struct tasks *tasks, struct process *process, struct image_store *images)
{
	(void)tasks, (void)images;
	process->is_kernel_thread = !process->space.mappings.count && !process->is_in_exec &&
				    process->name[0] != ':' &&
				    !text_starts_with(process->name, "perf");
}

static void init_target(struct origin *base, struct target *target, uint32_t pid, uint64_t seen_ns)
{
	const struct perf_origin *origin = (struct perf_origin *)base;
	*target = (struct target){.pid = pid, .inner_pid = pid, .root_fd = -1, .tmp_fd = -1};
	target->start_unix_ns = earliest_unix_ns(origin, seen_ns);
}

static bool is_trusted_owner(const struct perf_origin *origin, uid_t uid)
{
	return !uid || uid == geteuid() || uid == origin->header->input.st_uid;
}

/* A map has no times, so it must not be from before or after what is known of its process. */
static struct error *open_perf_map(struct origin *base, struct target *target, const char *path,
				   int *fd_ret)
{
	const struct perf_origin *origin = (struct perf_origin *)base;
	struct stat status;
	errno = ENOENT;
	if (!origin->is_this_boot || lstat(path, &status) != 0)
		return error_from_errno("cannot open %s", path);
	if (!S_ISREG(status.st_mode) || status.st_nlink > 1 ||
	    !is_trusted_owner(origin, status.st_uid))
		return error_create("%s is a link, or another user's file", path);
	uint64_t changed_ns = to_ns(status.st_mtim);
	if (changed_ns < target->start_unix_ns ||
	    changed_ns > latest_unix_ns(origin, origin->now_ns))
		return error_create("%s was last written before or after perf saw its process",
				    path);
	return file_open_regular(path, &status, fd_ret);
}

static struct error *open_jitdump(const struct perf_origin *origin,
				  const struct perf_mapping *mapping, int *fd_ret)
{
	const struct perf_event_attr *attr = &origin->header->events.items->attr;
	if (!attr->use_clockid || attr->clockid != CLOCK_MONOTONIC)
		return error_create(
			"%s is on another clock than the samples (see perf record -k mono)",
			mapping->path);
	struct stat status;
	if (origin->is_this_boot) {
		TRY(file_open_regular(mapping->path, &status, fd_ret));
		if (has_recorded_inode(origin, mapping, *fd_ret, &status))
			return NULL;
		close(*fd_ret);
	}
	return error_create("%s is not provably the file that was recorded (see perf inject --jit)",
			    mapping->path);
}

/* The process has gone, and with it what a JVM or an agent had in memory. */
static void note_runtime_mapping(struct runtime *runtime, const struct perf_record *record,
				 const struct image *image, bool is_new)
{
	(void)is_new;
	if (!image_is_jitdump(image) || runtime->names.files.count)
		return;
	int fd = -1;
	struct error *error =
		open_jitdump((struct perf_origin *)runtime->context->origin, &record->mapping, &fd);
	if (error)
		runtime_remark_unused(runtime, error);
	else
		runtime_add_code_file(runtime, &jitdump_format, fd, record->mapping.path);
}

void perf_origin_init(struct perf_origin *origin, const struct perf_header *header,
		      const struct elf_search *search)
{
	*origin = (struct perf_origin){.header = header, .search = *search};
	origin->origin = (struct origin){
		.scan_process = scan_process,
		.open_mapped = open_mapped,
		.read_vdso = read_vdso,
		.init_target = init_target,
		.open_perf_map = open_perf_map,
		.note_runtime_mapping = note_runtime_mapping,
	};
}

void perf_origin_deinit(struct perf_origin *origin)
{
	array_for_each(path, &origin->found_paths)
		free(*path);
	array_deinit(&origin->found_paths);
	interner_deinit(&origin->sought);
}

void perf_origin_begin(struct perf_origin *origin, uint64_t start_ns)
{
	const struct perf_header *header = origin->header;
	struct utsname here;
	uname(&here);
	origin->start_ns = start_ns;
	origin->is_this_host = strcmp(header->recording.host, here.nodename) == 0;
	origin->may_be_this_host = origin->is_this_host || !*header->recording.host;

	uint64_t unix_ns = host_time_ns(CLOCK_REALTIME);
	bool is_exact = header->clock_unix_ns;
	origin->clock_zero_unix_ns = is_exact ? header->clock_unix_ns - header->clock_ns
					      : unix_ns - host_time_ns(CLOCK_MONOTONIC);
	origin->clock_error_ns = CLOCK_OFFSET_NS + (is_exact ? 0 : start_ns / CLOCK_DRIFT_ONE_IN);

	struct identity recorded = perf_header_build_id(header, PERF_KERNEL_NAME);
	struct identity running = host_kernel_build_id();
	bool has_this_build = identity_matches(&recorded, &running);
	uint64_t boot_unix_ns = unix_ns - host_time_ns(CLOCK_BOOTTIME);
	uint64_t start_unix_ns = origin->clock_zero_unix_ns + start_ns;
	origin->is_this_boot = origin->is_this_host &&
			       (has_this_build || recorded.kind == IDENTITY_NONE) &&
			       strcmp(header->recording.kernel_release, here.release) == 0 &&
			       latest_unix_ns(origin, start_ns) > boot_unix_ns &&
			       start_unix_ns < unix_ns + origin->clock_error_ns;
	origin->is_this_kernel = has_this_build || origin->is_this_boot;
}

uint64_t perf_origin_start_unix_ns(const struct perf_origin *origin)
{
	const struct perf_header *header = origin->header;
	if (header->clock_unix_ns || (origin->is_this_boot && origin->start_ns))
		return MIN(origin->clock_zero_unix_ns + origin->start_ns,
			   header->clock_unix_ns ? UINT64_MAX : written_unix_ns(origin));
	uint64_t end_ns = written_unix_ns(origin);
	return end_ns - MIN(header->last_sample_ns - header->first_sample_ns, end_ns);
}
