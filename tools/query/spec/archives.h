/* From the archive: and session: words of a selection to the files that they mean. */
#ifndef OPKIT_SPEC_ARCHIVES_H
#define OPKIT_SPEC_ARCHIVES_H

#include "format/base/map.h"
#include "tools/query/spec/options.h"
#include "tools/query/spec/selection.h"

/* It starts zeroed. */
struct found_archives {
	struct string_list paths;
	struct map listed; /* the addresses of those paths that only a directory named */
	const char *tree;  /* set if an archive is a tree that holds binaries too */
	struct arena arena;
};

void found_archives_deinit(struct found_archives *found);

struct error *archives_find(struct query *query, const struct selection *selection,
			    struct found_archives *ret);
/* For one word: a file, a pipe, "-", or a directory of archives. */
struct error *archives_add(struct found_archives *found, const char *word);

#endif
