/* Finds a class's source by its package and name: anywhere in a tree, or in an archive of sources.
 */
#ifndef OPKIT_SOURCE_JAVA_SOURCES_H
#define OPKIT_SOURCE_JAVA_SOURCES_H

#include "format/base/buffer.h"
#include "format/base/error.h"
#include "format/base/map.h"
#include "format/base/memory.h"
#include "format/base/notes.h"
#include "format/base/zip.h"

struct java_source {
	const char *path;    /* for a member, that of its archive and then its own */
	const char *archive; /* NULL for a plain file */
	struct zip_member member;
	uint32_t next_namesake; /* one more than its index */
};

/* It starts zeroed. */
struct java_sources {
	bool is_listed;
	ARRAY(struct java_source) all;

	struct interner names;
	struct id_list first_by_name;
	struct arena arena;
};

void java_sources_deinit(struct java_sources *sources);

/* Of a language that runs on the JVM. */
bool java_sources_may_have(const char *recorded_path);

/* A directory, with the *-sources.jar and src.zip files in it; or one such archive. */
void java_sources_add(struct java_sources *sources, const char *path, struct notes *notes);

/* The one after `previous`, or with NULL the first, that may be the file; or NULL. */
const struct java_source *java_sources_find(const struct java_sources *sources,
					    const char *recorded_path,
					    const struct java_source *previous);

/* As file_read_whole(), for a member. */
struct error *java_source_unpack(const struct java_source *source, size_t limit,
				 struct buffer *ret);

#endif
