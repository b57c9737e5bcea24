#include <sys/param.h>

#include "format/base/file.h"
#include "record/host.h"
#include "record/mapped_file.h"
#include "record/proc_files.h"
#include "record/proc_scan.h"

enum {
	MAX_VDSO_SIZE = 1 << 20
};

static struct error *open_mapped(struct origin *origin, const struct perf_record *record,
				 const char *path, struct elf_file **ret)
{
	(void)origin;
	return mapped_file_open(record, path, ret);
}

/* It fails if the process has ended or run another program since. */
static void read_32_bit_vdso(const struct perf_record *record, struct buffer *ret)
{
	AUTO_CLOSE int fd = proc_open_memory(record->pid);
	Elf32_Ehdr header;
	if (fd < 0 || !file_read_at(fd, record->mapping.start, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS32)
		return;
	uint64_t size = header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize;
	if (size > MIN(record->mapping.size, MAX_VDSO_SIZE))
		return;
	array_reserve(ret, (size_t)size);
	if (file_read_at(fd, record->mapping.start, ret->items, (size_t)size))
		ret->count = (size_t)size;
}

static void read_vdso(struct origin *origin, const struct perf_record *record, struct buffer *ret)
{
	(void)origin;
	if (perf_mapping_is_wide(&record->mapping))
		host_read_vdso(ret);
	else
		read_32_bit_vdso(record, ret);
}

static void init_target(struct origin *origin, struct target *target, uint32_t pid,
			uint64_t seen_ns)
{
	(void)origin;
	target_init(target, pid, seen_ns);
}

static struct error *open_perf_map(struct origin *origin, struct target *target, const char *path,
				   int *fd_ret)
{
	(void)origin;
	return target_open_perf_map(target, path, fd_ret);
}

struct origin *origin_live(void)
{
	static struct origin live = {
		.scan_process = proc_scan_process,
		.open_mapped = open_mapped,
		.read_vdso = read_vdso,
		.init_target = init_target,
		.open_perf_map = open_perf_map,
		.note_runtime_mapping = runtime_note_mapping,
		.is_copied = mapped_file_is_copied,
		.has_left_application = proc_has_left_application,
	};
	return &live;
}
