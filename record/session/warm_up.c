#include "record/session/warm_up.h"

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
static void read_library(struct image_store *images, const char *path)
{
	struct elf_file *file = NULL;
	error_destroy(elf_file_open(path, &file));
	if (file && file->identity.kind == IDENTITY_BUILD_ID && file->layout.count) {
		const struct perf_record record = {
			.mapping = {.build_id = file->identity, .path = path}};
		struct image *image = image_store_acquire(images, &record);
		if (image->binary)
			binary_find_rule(image->binary, file->layout.ranges[0].elf_addr, false);
		image_release(image);
	}
	elf_file_destroy(file);
}

void warm_up_for(struct pipeline *pipeline, const char *program, bool samples_kernel)
{
	AUTO_FREE char *real = host_find_program(program);
	if (!real)
		return;
	AUTO_FREE char *beside =
		mem_printf("%.*s../lib/server/libjvm.so", (int)(path_base_name(real) - real), real);
	AUTO_FREE char *libjvm = realpath(beside, NULL);
	if (!libjvm)
		return;
	if (samples_kernel)
		kernel_prepare(pipeline->kernel);
	read_library(&pipeline->images, libjvm);
	AUTO(buffer_deinit) struct buffer maps = {0};
	struct proc_mapping own;
	for (char *rest = proc_read((uint32_t)getpid(), "maps", &maps) ? (char *)maps.items : NULL;
	     proc_next_mapping(&rest, &own);)
		if (own.is_executable &&
		    text_starts_with(path_base_name(own.mapping.path), "libc.so"))
			read_library(&pipeline->images, own.mapping.path);
}
