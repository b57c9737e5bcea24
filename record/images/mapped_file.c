#include "record/images/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "format/base/file.h"
#include "format/base/identity.h"
#include "record/os/host.h"
#include "record/os/proc_files.h"

int mapped_file_pin(uint32_t pid, const struct perf_mapping *mapping)
{
	AUTO_FREE char *as_it_sees = mem_printf("/proc/%u/root%s", pid, mapping->path);
	AUTO_FREE char *as_mapped = proc_mapping_link(pid, mapping);
	int fd = open(as_it_sees, O_PATH | O_CLOEXEC);
	if (fd < 0)
		fd = open(as_mapped, O_PATH | O_CLOEXEC);
	return fd < 0 ? open(mapping->path, O_PATH | O_CLOEXEC) : fd;
}

static bool changed_after(const struct elf_file *file, uint64_t monotonic_ns)
{
	uint64_t then_ns =
		monotonic_ns - host_time_ns(CLOCK_MONOTONIC) + host_time_ns(CLOCK_REALTIME);
	/* Deleting a file counts as a change to it, though not to its contents. */
	const struct timespec *changed =
		file->status.st_nlink ? &file->status.st_ctim : &file->status.st_mtim;
	return timespec_to_ns(*changed) > then_ns;
}

static bool link_says(const char *link, const char *expected)
{
	char target[PATH_MAX] = "";
	return readlink(link, target, sizeof(target) - 1) > 0 && strcmp(target, expected) == 0;
}

static bool is_the_mapped_file(const struct perf_record *record, const struct elf_file *file,
			       bool found_by_name)
{
	if (record->mapping.build_id.kind != IDENTITY_NONE)
		return identity_matches(&record->mapping.build_id, &file->identity);
	/* Device numbers differ on overlayfs and btrfs. A new file often gets its forerunner's
	 * inode. */
	if (file->status.st_ino == record->mapping.inode)
		return !(found_by_name && changed_after(file, record->time_ns));
	/* Some kernels report the inode beneath an overlay, and stat() its own. */
	return !found_by_name && file->status.st_dev != record->mapping.device &&
	       link_says(file->path, record->mapping.path) && !changed_after(file, record->time_ns);
}

/* Takes over `candidate`. */
static struct error *try_candidate(const struct perf_record *record, char *candidate,
				   bool found_by_name, struct elf_file **ret)
{
	AUTO_FREE char *path = candidate;
	struct elf_file *file;
	TRY(elf_file_open(path, &file));
	if (!is_the_mapped_file(record, file, found_by_name)) {
		elf_file_destroy(file);
		return error_create("it had been replaced before the recorder could open it");
	}
	*ret = file;
	return NULL;
}

static bool is_pinned_file(const struct perf_mapping *mapping, const struct elf_file *file)
{
	struct stat pinned;
	return fstat(mapping->pinned_fd, &pinned) == 0 && pinned.st_ino == file->status.st_ino &&
	       pinned.st_dev == file->status.st_dev;
}

struct error *mapped_file_open(const struct perf_record *record, const char *path,
			       struct elf_file **ret)
{
	const struct perf_mapping *mapping = &record->mapping;
	*ret = NULL;
	struct error *error = try_candidate(record, mem_strdup(path), true, ret);
	/* Of two files with one build-id, the pinned one is what the process saw. */
	struct elf_file *named = *ret;
	if (mapping->pinned_fd > 0 && !(named && is_pinned_file(mapping, named)))
		error_destroy(try_candidate(
			record, mem_printf("/proc/self/fd/%d", mapping->pinned_fd), true, ret));
	if (named != *ret)
		elf_file_destroy(named);
	/* The process may have another root. Only a privileged recorder can use map_files. */
	if (!*ret)
		error_destroy(try_candidate(
			record, mem_printf("/proc/%u/root%s", record->pid, path), true, ret));
	if (!*ret)
		error_destroy(
			try_candidate(record, proc_mapping_link(record->pid, mapping), false, ret));
	if (!*ret)
		error_destroy(
			try_candidate(record, mem_printf("/proc/%u/exe", record->pid), false, ret));
	if (!*ret && error->system_errno != ENOENT)
		return error;
	error_destroy(error);
	return *ret ? NULL : error_create("it had been deleted before the recorder could open it");
}

bool mapped_file_is_copied(const struct perf_record *record, const struct elf_file *file,
			   uint64_t file_offset)
{
	if (file_offset >= file->size)
		return false;
	AUTO_CLOSE int fd = proc_open_memory(record->pid);
	uint64_t size = MIN(record->mapping.size, file->size - file_offset);
	uint8_t in_memory[16384], in_file[sizeof(in_memory)];
	for (uint64_t done = 0; done < size; done += sizeof(in_memory)) {
		size_t part = (size_t)MIN(sizeof(in_memory), size - done);
		if (!file_read_at(fd, record->mapping.start + done, in_memory, part) ||
		    !elf_file_read(file, file_offset + done, in_file, part) ||
		    memcmp(in_memory, in_file, part) != 0)
			return false;
	}
	return true;
}
