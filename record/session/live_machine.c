#include "record/session/live_machine.h"

#include <sys/param.h>

#include "format/base/buffer.h"
#include "format/base/file.h"
#include "format/elf/elf_file.h"
#include "record/images/mapped_file.h"
#include "record/os/host.h"
#include "record/os/proc_files.h"
#include "record/runtime/foreign/foreign_runtime.h"
#include "record/runtime/go/go_runtime.h"
#include "record/runtime/hotspot/hotspot_runtime.h"
#include "record/runtime/jitdump/jitdump_runtime.h"
#include "record/runtime/python/python_runtime.h"
#include "record/runtime/runtime.h"
#include "record/runtime/side_files.h"
#include "record/runtime/v8/v8_runtime.h"
#include "record/session/proc_scan.h"
#include "record/stream/perf_record.h"

enum {
	MAX_VDSO_SIZE = 1 << 20
};

static struct error *open_mapped(void *context, const struct perf_record *record, const char *path,
				 struct elf_file **ret)
{
	(void)context;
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

static void read_vdso(void *context, const struct perf_record *record, struct buffer *ret)
{
	(void)context;
	if (perf_mapping_is_wide(&record->mapping))
		host_read_vdso(ret);
	else
		read_32_bit_vdso(record, ret);
}

static void init_side_files(void *context, struct side_files *files, uint32_t pid, uint64_t seen_ns)
{
	(void)context;
	side_files_init(files, pid, seen_ns);
}

static const struct runtime_type *const runtime_types[] = {&jitdump_runtime_type,
							   &hotspot_runtime_type,
							   &python_runtime_type,
							   &v8_runtime_type,
							   &go_runtime_type,
							   &foreign_runtime_type,
							   NULL};

const struct machine live_machine = {
	.is_live = true,
	.images = {.open_mapped = open_mapped, .read_vdso = read_vdso},
	.side_files = {.is_live = true,
		       .init = init_side_files,
		       .open_perf_map = side_files_open_perf_map,
		       .open_jitdump = side_files_open_mapped},
	.runtime_types = runtime_types,
	.scan_process = proc_scan_process,
	.has_left_application = proc_has_left_application,
};
