/* What the parts of packing share. */
#ifndef OPKIT_OPARCHIVE_PACKER_H
#define OPKIT_OPARCHIVE_PACKER_H

#include "format/archive/types.h"
#include "format/base/map.h"
#include "tools/oparchive/options.h"
#include "tools/query/load/profile_load.h"
#include "tools/query/model/profile.h"
#include "tools/query/source/sources.h"
#include "tools/query/spec/redactor.h"
#include "tools/query/symbolize/symbolizer.h"

struct touched_location {
	const struct location *location;
	bool is_leaf;
};

struct touched_locations {
	ARRAY_FIELDS(struct touched_location);
};

struct use_list {
	ARRAY_FIELDS(struct opa_use);
};

struct packer {
	const struct archive_options *options;
	const struct profile *profile;
	struct symbolizer *symbolizer;
	struct loader *loader;
	struct redactor *redactor;         /* NULL unless asked for */
	struct touched_locations *touched; /* by image: what is on the selected stacks */
	struct sources sources;
	ARRAY(struct use_list) uses; /* by source */
	struct interner use_keys;
	const char *original;      /* of what is being attached; see output_file_copy_of() */
	struct opa_writer *writer; /* of the last recording; NULL while only listing */
};

void packer_init(struct packer *packer, const struct archive_options *options,
		 struct loaded_profile *loaded);
void packer_deinit(struct packer *packer);

/* How the bundle spells a file of the image's source positions, which may be NULL. */
const char *packer_source_path(struct packer *packer, const struct image *image, const char *file);
/* Likewise, and the file will be packed. */
const char *packer_need_source(struct packer *packer, const struct image *image, const char *file);

/* While only listing, prints the path instead. */
void packer_attach(struct packer *packer, const struct opa_attachment *attachment,
		   const void *bytes);
void packer_attach_sources(struct packer *packer);

/* What a bundle says of who could read a file. */
enum opa_access packer_access(const char *original);
void packer_list(const char *path);

#endif
