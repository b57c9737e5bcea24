#include "record/images/jit_image.h"

#include <stdio.h>
#include <sys/random.h>
#include <time.h>

#include "format/base/identity.h"
#include "format/base/memory.h"

void jit_image_init(struct jit_image *image, const char *path, uint64_t elf_machine)
{
	/* Offsets mean something only within this recording of this process. */
	uint8_t unique[16];
	mem_check(getentropy(unique, sizeof(unique)) == 0 ? unique : NULL);
	snprintf(image->path, sizeof(image->path), "%s", path);
	image->sampled = image->named = (struct opa_image){
		.kind = OPA_IMAGE_JIT,
		.path = image->path,
		.elf_machine = elf_machine,
		.mtime_unix_s = (uint64_t)time(NULL),
		.identity = identity_from(IDENTITY_CONTENT_HASH, unique, sizeof(unique)),
	};
}
