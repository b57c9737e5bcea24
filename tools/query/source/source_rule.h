/* The one rule for which files a profile may have a tool read as source. See docs/trust.md. */
#ifndef OPKIT_SOURCE_SOURCE_RULE_H
#define OPKIT_SOURCE_SOURCE_RULE_H

#include "tools/query/model/profile.h"
#include "tools/query/symbolize/symbolizer.h"

enum source_ruling {
	SOURCE_NAMED_BY_USER, /* --allow-source names this very file */
	SOURCE_ADMITTED,
	SOURCE_IN_PROJECT, /* admitted, unless it is a script that is nothing like the program */
	SOURCE_NEEDS_TEXT, /* admitted if the text bears out the debug information */
	SOURCE_NEEDS_CHECKSUM, /* admitted if DWARF's checksum matches */
	SOURCE_NOT_OWNERS,     /* the user whose program names it could not read it */
};

/* The second path has no links. The image's local binary has been looked for. */
enum source_ruling source_rule_apply(struct symbolizer *symbolizer, const struct image *image,
				     const char *recorded_path, const char *real_path);

#endif
