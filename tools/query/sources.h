/* Finds the source files that debug information names, and splits them into lines. */
#ifndef OPKIT_QUERY_SOURCES_H
#define OPKIT_QUERY_SOURCES_H

#include "format/base/buffer.h"
#include "tools/query/profile.h"

/* Without its line ending; not terminated. */
struct text_line {
	const char *text;
	size_t length;
};

struct source {
	uint32_t number;
	const char *path; /* absolute where it was found; else as recorded */
	bool is_found, is_downloaded;
	const struct attachment *attachment; /* NULL unless a bundle has it */
	const struct image *oldest_image;    /* of those built from it */
	bool has_been_read, is_readable, is_stale;
	struct buffer contents;
	ARRAY(struct text_line) lines;
};

/* Set the first member, and zero the rest. */
struct sources {
	struct profile *profile;
	ARRAY(struct source *) all;
	struct interner paths;
	struct map by_recorded_path;
};

void sources_deinit(struct sources *sources);

/* `recorded_path` is from one of the image's source positions. Spellings of one file give one
 * source. */
struct source *sources_get(struct sources *sources, const struct image *image,
			   const char *recorded_path);

/* Fills in the lines. Notes why it cannot be read, or that it is newer than what was built from it.
 */
bool source_read(struct sources *sources, struct source *source);

#endif
