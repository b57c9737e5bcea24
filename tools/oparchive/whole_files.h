/* Whole images and debug files, from this machine or from a bundle, on their way out. */
#ifndef OPKIT_OPARCHIVE_WHOLE_FILES_H
#define OPKIT_OPARCHIVE_WHOLE_FILES_H

#include "format/archive/attachments.h"
#include "format/archive/types.h"
#include "format/base/map.h"
#include "format/elf/elf_file.h"
#include "tools/oparchive/packer.h"

/* Of the files that oparchive writes under a directory; see struct output_file. */
#define COPY_ROLE "copy"

struct whole_file {
	enum opa_role role;
	struct opa_use use; /* the path is its place in a tree */
	uint64_t size;
	uint64_t mtime_unix_s; /* 0 if it is not known */
	struct use_list users; /* of a dwz file: the images that need it */
	/* One of the two. */
	const struct elf_file *file;
	const struct attachment *attachment;
};

/* It starts zeroed. */
struct whole_files {
	ARRAY_FIELDS(struct whole_file);
	struct interner keys;
};

void whole_files_deinit(struct whole_files *files);

/* Those of the touched images, once for each build. */
void whole_files_find(struct whole_files *files, const struct packer *packer);

struct error *whole_file_attach(const struct whole_file *file, struct opa_writer *writer);
/* To DIRECTORY/PATH, and nowhere outside. */
struct error *whole_file_write(const struct whole_file *file, const char *directory,
			       const char *path);

#endif
