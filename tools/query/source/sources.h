/* Finds the source files that debug information names, and splits them into lines. */
#ifndef OPKIT_SOURCE_SOURCES_H
#define OPKIT_SOURCE_SOURCES_H

#include "format/archive/attachments.h"
#include "format/base/buffer.h"
#include "format/base/map.h"
#include "format/elf/source_map.h"
#include "tools/query/model/profile.h"
#include "tools/query/source/java_sources.h"
#include "tools/query/symbolize/symbolizer.h"

/* Without its line ending; not terminated. */
struct text_line {
	const char *text;
	size_t length;
};

enum source_state {
	SOURCE_MISSING,
	SOURCE_UNREADABLE,
	SOURCE_WITHHELD, /* see source_rule.h */
	SOURCE_DIFFERS,  /* from the file that was compiled */
	SOURCE_USABLE,
};

struct source {
	uint32_t number;
	const char *path; /* absolute where it was found; else as recorded */
	enum source_state state;
	const char *problem;                 /* a note that says why it is not usable, or NULL */
	const struct attachment *attachment; /* NULL unless a bundle has it */
	const struct java_source *member;    /* NULL unless an archive of sources has it */
	const struct image *older_image;     /* built from it before its last change, or NULL */
	bool was_rewritten; /* after the build, but it has an older date and no checksum */
	bool has_been_read;
	struct buffer contents;
	ARRAY(struct text_line) lines;
};

/* Set the first member, and zero the rest. */
struct sources {
	struct symbolizer *symbolizer;
	ARRAY(struct source *) all;
	struct interner paths;
	struct map by_recorded_path;
	/* What the names and lines of JIT code say, by the address of the recorded path. */
	struct map jit_facts;
	ARRAY(struct source_facts *) all_jit_facts;
	/* Directories, by image, and whether a file in each bears that image out. */
	struct interner directories;
	ARRAY(bool) is_borne_out;
	struct java_sources java;
};

void sources_deinit(struct sources *sources);

/* `recorded_path` is from one of the image's source positions. Spellings of one file give one
 * source. */
struct source *sources_get(struct sources *sources, const struct image *image,
			   const char *recorded_path);

/* Fills in the lines. Notes why it is not usable, or that it is newer than what was built from it.
 */
bool source_read(struct sources *sources, struct source *source);

/* The file whose readers may read a copy; as attachment_original(). */
const char *source_original(const struct source *source);
/* Likewise for an image's code. */
const char *image_original(struct symbolizer *symbolizer, const struct image *image);

#endif
