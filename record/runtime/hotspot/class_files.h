/* Finds a class's source map in the files that the JVM loads from. The JVM itself drops it. */
#ifndef OPKIT_HOTSPOT_CLASS_FILES_H
#define OPKIT_HOTSPOT_CLASS_FILES_H

#include "format/base/map.h"
#include "format/base/zip.h"

/* Set the first two members, and zero the rest. */
struct class_files {
	uint32_t pid;
	char *class_path; /* may be NULL */
	ARRAY(int) jars;
	struct map jar_by_inode, number_by_name;
	ARRAY(struct jar_member {
		int fd;
		struct zip_member member;
	})
	members;
	uint64_t next_listing_ns;
};

void class_files_deinit(struct class_files *files);

/* For a name such as app/MainKt. The caller frees the text. NULL if it has none, or is not found.
 */
char *class_files_source_map(struct class_files *files, const char *name);

#endif
