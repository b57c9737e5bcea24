/* How the code behind a mapping is found. A live recording asks /proc; an import searches. */
#ifndef OPKIT_IMAGES_IMAGE_ACCESS_H
#define OPKIT_IMAGES_IMAGE_ACCESS_H

#include "format/base/buffer.h"
#include "format/elf/elf_file.h"
#include "record/stream/perf_record.h"

struct image_access {
	void *context;
	/* As mapped_file_open(). */
	struct error *(*open_mapped)(void *context, const struct perf_record *record,
				     const char *path, struct elf_file **ret);
	/* The buffer stays empty if it is not to be had. */
	void (*read_vdso)(void *context, const struct perf_record *record, struct buffer *ret);
};

#endif
