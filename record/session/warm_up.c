#include "record/session/warm_up.h"

#include <sys/stat.h>

#include "format/base/buffer.h"
#include "format/base/identity.h"
#include "format/base/text.h"
#include "format/elf/binary.h"
#include "format/elf/elf_file.h"
#include "record/images/image.h"
#include "record/images/image_store.h"
#include "record/images/kernel.h"
#include "record/os/host.h"
#include "record/os/proc_files.h"
#include "record/stream/perf_record.h"

/* The store keeps it for the mapping that the kernel will report. */
static void read_image(struct image_store *images, const char *path)
{
	struct elf_file *file = NULL;
	struct stat status;
	error_destroy(elf_file_open(path, &file));
	if (file && file->layout.count && stat(path, &status) == 0) {
		struct perf_record record = {.time_ns = host_time_ns(CLOCK_MONOTONIC),
					     .mapping.path = path};
		if (file->identity.kind == IDENTITY_BUILD_ID) {
			record.mapping.build_id = file->identity;
		} else {
			record.mapping.device = status.st_dev;
			record.mapping.inode = status.st_ino;
		}
		struct image *image = image_store_acquire(images, &record);
		if (image->binary)
			binary_find_rule(image->binary, file->layout.ranges[0].elf_addr, false);
		image_release(image);
	}
	elf_file_destroy(file);
}

static void read_own_libc(struct image_store *images)
{
	AUTO(buffer_deinit) struct buffer maps = {0};
	struct proc_mapping own;
	for (char *rest = proc_read((uint32_t)getpid(), "maps", &maps) ? (char *)maps.items : NULL;
	     proc_next_mapping(&rest, &own);)
		if (own.is_executable &&
		    text_starts_with(path_base_name(own.mapping.path), "libc.so"))
			read_image(images, own.mapping.path);
}

/* The file that holds the program's runtime, if it is likely to have one. */
static char *find_runtime(const char *program)
{
	const char *name = path_base_name(program);
	if (text_starts_with(name, "python") || strcmp(name, "node") == 0)
		return mem_strdup(program);
	AUTO_FREE char *beside =
		mem_printf("%.*s../lib/server/libjvm.so", (int)(name - program), program);
	return realpath(beside, NULL);
}

void warm_up_for(struct pipeline *pipeline, const char *program, bool samples_kernel)
{
	AUTO_FREE char *real = host_find_program(program);
	AUTO_FREE char *runtime = real ? find_runtime(real) : NULL;
	if (!runtime)
		return;
	if (samples_kernel)
		kernel_prepare(pipeline->kernel);
	read_image(&pipeline->images, runtime);
	read_own_libc(&pipeline->images);
}
