/* What the bundles being read hold of an image. It is asked before anything on this machine. */
#ifndef OPKIT_SYMBOLIZE_EXCERPTS_H
#define OPKIT_SYMBOLIZE_EXCERPTS_H

#include "format/archive/attachments.h"
#include "format/base/buffer.h"
#include "format/elf/binary.h"
#include "format/elf/excerpt.h"
#include "tools/query/model/profile.h"
#include "tools/query/symbolize/symbolizer.h"

struct bundled {
	struct excerpt excerpt;
	struct buffer bytes;
	/* Never look a function up in it: it cannot tell where one that it lacks begins. */
	struct binary *binary;
	struct bundled *next;
};

/* This one reads nothing. */
bool image_is_bundled(struct symbolizer *symbolizer, const struct image *image);

/* The first of a list, or NULL. Those that cannot be read are left out, with a warning. */
struct bundled *image_excerpts(struct symbolizer *symbolizer, const struct image *image);
void excerpts_destroy(struct bundled *first);

/* Fills a zeroed excerpt, which borrows from `bytes`. */
struct error *excerpt_load(struct attachments *attachments, const struct attachment *attachment,
			   struct buffer *bytes, struct excerpt *ret);

#endif
